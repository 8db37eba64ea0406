# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_classifier
label: Classifier
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: model
    label: Model
    dtype: file_open
    default: ''
-   id: tensor_size
    label: Tensor Size
    dtype: int
    default: '4352'
-   id: provider
    label: Provider
    dtype: string
    default: auto
    options: [auto, cpu, cuda, tensorrt]
-   id: threads
    label: Threads
    dtype: int
    default: '1'
    hide: part

inputs:
-   domain: stream
    dtype: float
    vlen: ${ 512 + tensor_size }

outputs:
-   domain: message
    id: detections
    optional: true
-   domain: message
    id: batches
    optional: true

asserts:
- ${ tensor_size > 0 }
- ${ threads > 0 }

templates:
    imports: from dronewatch.blocks.classifier import classifier
    make: |-
        classifier(
            model=${model},
            provider=${provider},
            threads=${threads},
            tensor_size=${tensor_size},
        )

documentation: |-
    Runs a dronewatch ONNX model on a framer's records. Leave Model empty for the default burst model.
    Tensor Size is the number of values in one frame, such as 4096 for the DFT Framer or 16384 for the STFT
    Framer.

    The detections port carries one dictionary for each frame, with progress messages in between. The
    batches port carries the same events packed, which is the faster way to feed the Tracker.

file_format: 1
