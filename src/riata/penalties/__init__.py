"""The penalty: an elastic net over blocks of coefficients, inside a box."""
