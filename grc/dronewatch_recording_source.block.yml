# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_recording_source
label: Recording Source
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: path
    label: File
    dtype: file_open
-   id: upper_path
    label: Upper Band File
    dtype: file_open
    default: ''
    hide: part
-   id: band_count
    label: Bands
    dtype: int
    default: '1'
    options: ['1', '2']
-   id: sample_rate_hz
    label: Sample Rate (Hz)
    dtype: real
    default: '0'
-   id: centers_hz
    label: Centres (Hz)
    dtype: real_vector
    default: '[]'
-   id: sample_format
    label: Format
    dtype: string
    default: ''
    options: ['', cf32, cs16, cs8, cu8]
    option_labels: [From the file, cf32, cs16, cs8, cu8]
-   id: repeat
    label: Repeat
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']

outputs:
-   domain: stream
    dtype: complex
    multiplicity: ${ band_count }

asserts:
- ${ sample_rate_hz >= 0 }
- ${ band_count == 2 or not upper_path }

templates:
    imports: from dronewatch.blocks.recording_source import recording_source
    make: |-
        recording_source(
            path=${path},
            upper_path=${upper_path},
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            sample_format=${sample_format},
            repeat=${repeat},
        )

documentation: |-
    Plays any recording that `dronewatch monitor` reads, as fast as the flowgraph takes it. The outputs
    carry rx_time, rx_rate and rx_freq tags, as a USRP's do.

    Leave the rate at 0 and the centres empty to take them from the file. Set Bands to 2 for two files or a
    two-channel recording.

file_format: 1
