# SPDX-License-Identifier: GPL-3.0-or-later
id: dronewatch_event_log
label: Event Log
category: '[Dronewatch]'
flags: [python]

parameters:
-   id: path
    label: File
    dtype: file_save
    default: events.jsonl
-   id: bursts
    label: Log Bursts
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']

inputs:
-   domain: message
    id: events

asserts:
- ${ len(path) > 0 }

templates:
    imports: from dronewatch.blocks.event_log import event_log
    make: |-
        event_log(
            path=${path},
            bursts=${bursts},
        )

documentation: |-
    Appends the alerts, health reports and, if asked, bursts that it is sent to a file of JSON lines.
    Connect any number of this module's message outputs. The file is never overwritten.

file_format: 1
