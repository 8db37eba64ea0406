# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_psd_framer
label: PSD Framer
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
-   id: bins
    label: Bins
    dtype: int
    default: '1024'
-   id: window
    label: Window
    dtype: string
    default: hann
    options: [hann, rectangular]
    option_labels: [Hann, Rectangular]
-   id: frame_samples
    label: Frame (samples)
    dtype: real
    default: '5e6'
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
    vlen: ${ 512 + bins }
-   domain: message
    id: health
    optional: true

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }
- ${ bins in [2 ** power for power in range(5, 17)] }
- ${ bins <= frame_samples * len(centers_hz) }
- ${ frame_samples <= 100000000 }

templates:
    imports: from dronewatch.blocks.psd_framer import psd_framer
    make: |-
        psd_framer(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            bins=${bins},
            window=${window},
            frame_samples=${frame_samples},
            hop_samples=${hop_samples},
            gate_db=${gate_db},
            normalize=${normalize},
        )

documentation: |-
    Averages periodograms over each Frame of complex samples, for the 1D-PSD network or an SVM. Two bands have
    half of the Bins each. The Classifier's Tensor Size is Bins.

    There is one input for each centre. Hop is the distance between frames; None puts them back to back. With
    a Gate, such as 8, frames of lower SNR are dropped. Normalize removes the radio's gain. All settings must
    be those in the model's card.

file_format: 1
