"""How X is stored. Each storage is one file behind the interface in `base`."""
