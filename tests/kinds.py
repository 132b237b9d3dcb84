"""A small cfg for each kind of head. Between them they have every layer that YOLOv3 lacks."""

from support import conv, head

_NET = "[net]\nwidth=64\nheight=64\nchannels=3\n"
_BODY = conv(8, 3, 2) + conv(16, 3, 2) + conv(16, 3, 2) + conv(32, 3, 2)  # layer 3 is at stride 16
_CROP = "[crop]\ncrop_width={}\ncrop_height={}\nflip=0\n"


def _detection(outputs, keys):
    return f"[connected]\noutput={outputs}\nactivation=linear\n[detection]\nclasses=2\ncoords=4\n{keys}\n"


def _region(softmax):
    keys = f"anchors=0.6,0.7, 1.4,1.4, 2.5,2\nclasses=2\ncoords=4\nnum=3\nsoftmax={softmax}\nbias_match=1"
    return f"{conv(21, 1, 1, 'linear', '')}[region]\n{keys}\n"


_PASSTHROUGH = "[route]\nlayers=2\n[reorg]\nstride=2\n[route]\nlayers=-1,3\n" + conv(32, 3)
_EXCITATION = "[avgpool]\n" + conv(8, more="") + conv(32, 1, 1, "logistic", "") + "[scale_channels]\nfrom=-4\n"
_ATTENTION = (
    conv(32, 1, 1, "logistic") + "[sam]\nfrom=-2\n[route]\nlayers=2\n[reorg3d]\nstride=2\n[route]\nlayers=-1,-3\n"
)
_LOCAL = "[local]\nfilters=8\nsize=3\nstride={}\npad={}\nactivation=leaky\n"
_NEW_COORDS = head("2,3", 2, "new_coords=1\nscale_x_y=2").replace("linear", "logistic")
_GAUSSIAN = head("2,3", 2).replace("yolo", "Gaussian_yolo").replace("filters=14", "filters=22")

KINDS = {
    "detection": _NET + _CROP.format(64, 64) + _BODY + _LOCAL.format(1, 1) + _detection(192, "side=4\nnum=2\nsqrt=1"),
    "region": _NET + _BODY + _PASSTHROUGH + _region(softmax=1),
    "new_coords": _NET + _BODY + _EXCITATION + _ATTENTION + conv(32, 3) + _NEW_COORDS,
    "gaussian": _NET + _BODY + conv(32, 3) + _GAUSSIAN,
}

# The settings that Darknet's own cfgs never use.
_RARE_BODY = _CROP.format(61, 50) + "noadjust=1\n" + conv(8, 3, 2) + _LOCAL.format(2, 1) + _LOCAL.format(3, 0)
_RARE_DENSE = "[connected]\noutput=24\nbatch_normalize=1\nactivation=leaky\n"
RARE_KINDS = {
    "rare detection": _NET + _RARE_BODY + _RARE_DENSE + _detection(153, "side=3\nnum=3\nsoftmax=1"),
    "rare region": _NET + _BODY + "[reorg]\nstride=2\nreverse=1\n" + _region(softmax=0),
}
ALL_KINDS = KINDS | RARE_KINDS
