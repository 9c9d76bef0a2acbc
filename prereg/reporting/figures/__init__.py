"""Geometry of the figures. The macros in templates/figures/ draw it as inline SVG."""
