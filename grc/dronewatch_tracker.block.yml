# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_tracker
label: Tracker
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: model
    label: Model File
    dtype: file_open
    default: ''
-   id: shipped_model
    label: Shipped Model
    dtype: string
    default: bursts.onnx
    options: [bursts.onnx, dc-cnn-simulated.onnx, resnet-stft-simulated.onnx, td-rf-simulated.onnx]
    hide: ${ 'all' if model else 'none' }
-   id: agreeing_frames
    label: Agreeing Frames
    category: Frame Models
    dtype: int
    default: '12'
    hide: part
-   id: window_frames
    label: Of the Last
    category: Frame Models
    dtype: int
    default: '16'
    hide: part
-   id: hold_s
    label: Hold (s)
    category: Frame Models
    dtype: real
    default: '1.0'
    hide: part

inputs:
-   domain: message
    id: detections

outputs:
-   domain: message
    id: alerts
    optional: true
-   domain: message
    id: batches
    optional: true

asserts:
- ${ 1 <= agreeing_frames <= window_frames }
- ${ hold_s > 0 }

templates:
    imports: |-
        from dronewatch.blocks.tracker import tracker
        from dronewatch.inference.card import MODELS_FOLDER
    make: |-
        tracker(
            model=${model} or MODELS_FOLDER / ${shipped_model},
            agreeing_frames=${agreeing_frames},
            window_frames=${window_frames},
            hold_s=${hold_s},
        )

documentation: |-
    Turns either output of the Classifier into alerts that start, change and end. Give it the Classifier's
    model, whose card says how to track. Open alerts end when the flowgraph does.

    A frame model alerts when Agreeing Frames of the last few carry one drone's label, until they have not
    for the Hold time. A burst model ignores these three settings.

    The alerts port carries one dictionary for each. The batches port carries bursts and alerts together, in
    order, for the Event Log.

file_format: 1
