"""What every way of fitting an image to a network agrees on."""

GREY = 128  # of a letterbox's margins
LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue, for a network with one channel
