"""Boxes, the tables that hold them, and class names. Nothing here touches a file."""
