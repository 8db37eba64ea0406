# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_burst_framer
label: Burst Framer
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: sample_rate_hz
    label: Sample Rate (Hz)
    dtype: real
    default: samp_rate
-   id: centers_hz
    label: Centres (Hz)
    dtype: real_vector
    default: '[0]'
-   id: confirm
    label: Confirm and Decode
    dtype: bool
    default: 'True'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
-   id: full_scale
    label: Full Scale
    dtype: raw
    default: None
    hide: part

inputs:
-   domain: stream
    dtype: complex
    multiplicity: ${ len(centers_hz) }

outputs:
-   domain: stream
    dtype: float
    vlen: ${ 512 + 4352 }
-   domain: message
    id: health
    optional: true

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }

templates:
    imports: from dronewatch.blocks.burst_framer import burst_framer
    make: |-
        burst_framer(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            confirm=${confirm},
            full_scale=${full_scale},
        )

documentation: |-
    Finds the bursts in one band or two, and emits one record for each, for the Classifier with the default
    model. There is one input for each centre; rx_time and rx_freq tags are obeyed. With a centre of 0,
    frequencies are offsets.

    Confirm and Decode runs the physical checks and the decoders on each burst. Full Scale is the value of I
    or Q at which the radio clips, 1.0 for UHD and Soapy; with None, clipping is not reported on the health
    port.

file_format: 1
