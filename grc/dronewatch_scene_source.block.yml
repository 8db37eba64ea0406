# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_scene_source
label: Scene Source
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: scene
    label: Scene
    dtype: string
    default: demo
-   id: sample_rate_hz
    label: Sample Rate (Hz)
    dtype: real
    default: samp_rate
-   id: centers_hz
    label: Centres (Hz)
    dtype: real_vector
    default: '[2.44e9]'
-   id: duration_s
    label: Duration (s)
    dtype: real
    default: '0'
-   id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: part

outputs:
-   domain: stream
    dtype: complex
    multiplicity: ${ len(centers_hz) }

asserts:
- ${ sample_rate_hz > 0 }
- ${ len(centers_hz) in (1, 2) }
- ${ duration_s >= 0 }

templates:
    imports: from dronewatch.blocks.scene_source import scene_source
    make: |-
        scene_source(
            scene=${scene},
            sample_rate_hz=${sample_rate_hz},
            centers_hz=${centers_hz},
            duration_s=${duration_s},
            seed=${seed},
        )

documentation: |-
    Plays a simulated scene, with one output for each centre: demo, quiet, background or the name of a drone
    link, such as dji_droneid.

    A duration of 0 never ends. Add a Throttle for real-time pace.

file_format: 1
