"""The browser app and the video window."""
