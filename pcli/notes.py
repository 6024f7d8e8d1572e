"""Notes for the user go through `logging`, so that a program decides where they end up."""

import logging

note = logging.getLogger("pcli").info
