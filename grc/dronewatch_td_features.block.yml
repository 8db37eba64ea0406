# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_td_features
label: TD Features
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
-   id: slices
    label: Slices
    dtype: int
    default: '8'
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
    vlen: ${ 512 + 12 * slices + 18 }
-   domain: message
    id: health
    optional: true

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }
- ${ slices in (2, 4, 8, 16, 32, 64, 128) }

templates:
    imports: from dronewatch.blocks.td_features import td_features
    make: |-
        td_features(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            slices=${slices},
            hop_samples=${hop_samples},
            gate_db=${gate_db},
            normalize=${normalize},
        )

documentation: |-
    Standard deviation, variance, skewness and kurtosis of amplitude, phase and frequency, for each slice of
    2048 samples and in total; then energy entropy, two temporal moments, spectral flatness, brightness and
    roll-off. The Classifier's Tensor Size is 12 x Slices + 18: 114 for 8 slices.

    There is one input for each centre. Hop is the distance between frames; None puts them back to back. With
    a Gate, such as 8, frames of lower SNR are dropped. Normalize removes the radio's gain. All settings must
    be those in the model's card.

file_format: 1
