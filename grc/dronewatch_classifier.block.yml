# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_classifier
label: Classifier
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
    imports: |-
        from dronewatch.blocks.classifier import classifier
        from dronewatch.inference.card import MODELS_FOLDER
    make: |-
        classifier(
            model=${model} or MODELS_FOLDER / ${shipped_model},
            provider=${provider},
            threads=${threads},
            tensor_size=${tensor_size},
        )

documentation: |-
    Runs a dronewatch ONNX model on a framer's records. With no Model File it runs the Shipped Model, of
    which only bursts.onnx knows real drones. Tensor Size is the number of values in one frame: 4352 for the
    Burst Framer, and for the others what their documentation says.

    The detections port carries one dictionary for each frame, with progress messages in between. The
    batches port carries the same events packed, which is the faster way to feed the Tracker.

file_format: 1
