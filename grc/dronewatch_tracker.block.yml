# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_tracker
label: Tracker
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: model
    label: Model
    dtype: file_open
    default: ''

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

templates:
    imports: from dronewatch.blocks.tracker import tracker
    make: |-
        tracker(
            model=${model},
        )

documentation: |-
    Turns either output of the Classifier into alerts that start, change and end. Give it the Classifier's
    model, whose card says how to track. Open alerts end when the flowgraph does.

    The alerts port carries one dictionary for each. The batches port carries bursts and alerts together, in
    order, for the Event Log.

file_format: 1
