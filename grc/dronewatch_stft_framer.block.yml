# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_stft_framer
label: STFT Framer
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
    default: paper
    options: [paper, averaged, cutting]
    option_labels: [Paper, Averaged, Simple cutting]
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
    vlen: ${ 512 + 16384 }
-   domain: message
    id: health
    optional: true

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }
- ${ 16384 <= frame_samples <= 100000000 }

templates:
    imports: from dronewatch.blocks.stft_framer import stft_framer
    make: |-
        stft_framer(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            form=${form},
            frame_samples=${frame_samples},
            hop_samples=${hop_samples},
            gate_db=${gate_db},
            normalize=${normalize},
        )

documentation: |-
    Makes the 128x128 spectrograms that ResNet-STFT reads, one for each Frame of complex samples. The paper's
    form and simple cutting sample narrow lines of the spectrum; the averaged form misses nothing between
    them. The Classifier's Tensor Size is 16384.

    There is one input for each centre. Hop is the distance between frames; None puts them back to back. With
    a Gate, such as 8, frames of lower SNR are dropped. Normalize removes the radio's gain. All settings must
    be those in the model's card.

file_format: 1
