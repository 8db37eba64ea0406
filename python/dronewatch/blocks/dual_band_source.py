# SPDX-License-Identifier: GPL-3.0-or-later
"""Two USRP tuners on one clock."""

from collections.abc import Sequence

from gnuradio import gr

from dronewatch.errors import InputError
from dronewatch.radios.uhd import Usrp


class dual_band_source(gr.hier_block2):
    """One complex output for each centre, with gr-uhd's `rx_time`, `rx_rate` and `rx_freq` tags.

    `sample_rate_hz` and `centers_hz` become what the radio reports.
    """

    def __init__(
        self,
        device_args: str = "",
        sample_rate_hz: float = 40e6,
        centers_hz: Sequence[float] = (2422e6, 2462e6),
        gain_db: float | None = None,
        antenna: str = "",
        reference: str = "",
    ) -> None:
        if len(centers_hz) != 2:
            raise InputError(f"a dual-band source needs two centres, not {len(centers_hz)}")
        outputs = gr.io_signature(2, 2, gr.sizeof_gr_complex)
        super().__init__("dual_band_source", gr.io_signature(0, 0, 0), outputs)
        self.radio = Usrp(device_args, sample_rate_hz, centers_hz, gain_db, antenna, reference)
        self.sample_rate_hz, self.centers_hz = self.radio.sample_rate_hz, self.radio.centers_hz
        for port in range(2):
            self.connect((self.radio.source, port), (self, port))

    def set_gain_db(self, gain_db: float | None) -> None:
        self.radio.set_gain(gain_db)
