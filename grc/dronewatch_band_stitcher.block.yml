# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_band_stitcher
label: Band Stitcher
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
    default: '[2422e6, 2462e6]'
-   id: match_gain
    label: Match Gain
    dtype: bool
    default: 'True'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']

inputs:
-   domain: stream
    dtype: complex
    multiplicity: 2

outputs:
-   domain: stream
    dtype: complex

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) == 2 }
- ${ abs(centers_hz[-1] - centers_hz[0]) <= 1.0001 * sample_rate_hz }

templates:
    imports: from dronewatch.blocks.band_stitcher import band_stitcher
    make: |-
        band_stitcher(
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            match_gain=${match_gain},
        )

documentation: |-
    Joins two adjoining or overlapping bands into one stream at twice the Sample Rate, centred midway between
    them. The inputs are aligned by their rx_time tags, and again whenever either loses samples.

    Match Gain brings the upper band to the lower's level at the seam. The framers take two bands directly, so
    this block is for waterfalls, recordings and other modules' blocks.

file_format: 1
