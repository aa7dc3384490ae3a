"""Losses. A family is one file behind the interface in `base`, and brings no solver."""
