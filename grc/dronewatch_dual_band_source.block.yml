# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_dual_band_source
label: Dual-Band USRP Source
category: '[Dronewatch]'
flags: [python, throttle]

parameters:
-   id: device_args
    label: Device Arguments
    dtype: string
    default: ''
-   id: sample_rate_hz
    label: Sample Rate (Hz)
    dtype: real
    default: samp_rate
-   id: centers_hz
    label: Centres (Hz)
    dtype: real_vector
    default: '[2422e6, 2462e6]'
-   id: gain_db
    label: Gain (dB)
    dtype: raw
    default: None
-   id: antenna
    label: Antenna
    dtype: string
    default: ''
    hide: part
-   id: reference
    label: Reference
    dtype: string
    default: ''
    options: ['', internal, external, gpsdo]
    option_labels: [Automatic, Internal, External, GPSDO]
    hide: part

outputs:
-   domain: stream
    dtype: complex
    multiplicity: 2

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) == 2 }

templates:
    imports: from dronewatch.blocks.dual_band_source import dual_band_source
    make: |-
        dual_band_source(
            device_args=${device_args},
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            gain_db=${gain_db},
            antenna=${antenna},
            reference=${reference},
        )
    callbacks:
    - set_gain_db(${gain_db})

documentation: |-
    Two tuners on one clock, started together: one X310 or USRP-2943, or two devices (addr0=...,addr1=...)
    that share 10 MHz and PPS. Rate and frequencies are read back. A radio that cannot give them, such as the
    B210, is refused with the reason.

    A Gain of None is the middle of the radio's range. This block has been tested against a stand-in only, and
    has not met hardware.

file_format: 1
