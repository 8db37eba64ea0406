# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_dft_framer
label: DFT Framer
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
-   id: form
    label: Form
    dtype: string
    default: spectrum
    options: [spectrum, iq, authors]
    option_labels: [Complex spectrum, I/Q samples, DroneRF authors]
-   id: hop_samples
    label: Hop (samples)
    dtype: raw
    default: None
-   id: gate_db
    label: Gate (dB)
    dtype: raw
    default: None
-   id: normalize
    label: Normalize
    dtype: bool
    default: 'True'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part

inputs:
-   domain: stream
    dtype: complex
    multiplicity: ${ len(centers_hz) }

outputs:
-   domain: stream
    dtype: float
    vlen: ${ 512 + 4096 }
-   domain: message
    id: health
    optional: true

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }

templates:
    imports: from dronewatch.blocks.dft_framer import dft_framer
    make: |-
        dft_framer(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            form=${form},
            hop_samples=${hop_samples},
            gate_db=${gate_db},
            normalize=${normalize},
        )

documentation: |-
    Cuts one band or two into the 2x2048 frames that DC-CNN reads: the joined complex spectrum, plain I/Q
    samples, or the power spectrum of the DroneRF data set's own scripts. The Classifier's Tensor Size is
    4096.

    There is one input for each centre. Hop is the distance between frames; None puts them back to back. With
    a Gate, such as 8, frames of lower SNR are dropped. Normalize removes the radio's gain. All settings must
    be those in the model's card.

file_format: 1
