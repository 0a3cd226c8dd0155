"""What a competent user would write without tailcast, and the floors that no tool can beat.

Each function also runs as a fresh process. So it takes and returns plain values, and imports for
itself only what it needs.
"""
