"""Which channels go, and what is left. None of it needs Keras."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from kinds import ALL_KINDS
from support import DATA, conv, head, needs_data, write_model

from yolo3.inference.engines import EngineSettings, start_engine
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.architectures.starter import starter
from yolo3.models.darknet.cfg import format_cfg, read_cfg
from yolo3.models.loading import load_network
from yolo3.training.pruning.channels import FIXED, trace_channels
from yolo3.training.pruning.choosing import _Reader, choose
from yolo3.training.pruning.cost import TimeEstimate, flops
from yolo3.training.pruning.cutting import Statistics, cut, mixing_layers
from yolo3.training.pruning.plan import PruningPlan

NET, GROUPS = "[net]\nwidth=64\nheight=64\n", "batch_normalize=1\ngroups="
JOINS = "".join(
    [
        NET + conv(64, 3, 2) + conv(128, 3, 2, more=f"{GROUPS}64") + conv(64) + conv(40) + conv(64, 3),
        "[shortcut]\nfrom=-3\n[route]\nlayers=-1,3\n[maxpool]\nsize=2\nstride=2\n" + conv(64, 3),
        "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n" + conv(96, 3, more=f"{GROUPS}4") + conv(64) + conv(24),
        "[shortcut]\nfrom=-2\n" + head("2,3", 2) + "[route]\nlayers=10,8\n[upsample]\n" + head("0,1", 2),
    ]
)
PIXELS = np.random.default_rng(0).integers(256, size=(1, 448, 448, 3), dtype=np.uint8)


def loaded(cfg):
    network = load_network(write_model(Path(), cfg))
    return replace(network, weights=list(network.weights))


def outputs(network):
    pixels = PIXELS[:, : network.size[0], : network.size[1]].copy()
    heads = start_engine(network, EngineSettings("openvino", "float32")).run(pixels)
    return np.concatenate([each.ravel() for each in heads])


def uncorrelated(network):
    return {
        number: Statistics(np.eye(before.channels), np.ones(layer.filters))
        for number, layer, before in mixing_layers(network)
    }


def assert_cut_equals_unread(network):
    """The plain way to drop a channel is to set every weight that reads it to zero."""
    channels = trace_channels(network)
    kept = np.random.default_rng(0).random(channels.unit_count) < 0.6
    kept[[FIXED, *(bundle.units[0] for bundle in channels.bundles())]] = True
    narrow = cut(network, channels, kept, uncorrelated(network))
    narrow.check()
    assert narrow.parameter_count < network.parameter_count
    Path("narrow.cfg").write_text(format_cfg(narrow))
    assert read_cfg(Path("narrow.cfg")).layers == narrow.layers

    for place, weights in zip(network.weighted_layers, network.weights, strict=True):
        if place in mixing_layers(network):
            read = kept[channels.inputs[place.number]].reshape(place.layer.groups, -1)
            weights.kernel[:] *= read.repeat(place.layer.filters // place.layer.groups, axis=0)[..., None, None]
    expected = outputs(network)
    np.testing.assert_allclose(outputs(narrow), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("kind", ["joins", "region", "new_coords", "detection"])
def test_a_cut_network_computes_what_is_left_of_the_whole(kind):
    assert_cut_equals_unread(loaded(ALL_KINDS.get(kind, JOINS)))


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["enet-coco", "csresnext50-panet-spp", "yolov4-tiny", "yolov3-tiny-prn", "yolov7-tiny"]
)
def test_so_do_darknets_own(name):
    assert_cut_equals_unread(loaded((DATA / f"darknet-family/{name}.cfg").read_text()))


def with_twins():
    """The first layer's filters 32 to 47 give twice what its filters 0 to 15 give."""
    network = loaded(NET + conv(48, 3, 2, more="") + conv(16, 3, 2) + head("0,1", 2))
    first = network.weights[0]
    first.kernel[32:], first.bias[32:] = 2 * first.kernel[:16], 2 * first.bias[:16]
    mixing = np.eye(48, 32) + 2 * np.eye(48, 32, -32)
    return network, uncorrelated(network) | {1: Statistics(mixing @ mixing.T + 1e-7 * np.eye(48), np.ones(16))}


def test_one_of_two_twins_goes_and_the_other_makes_up_for_it():
    network, statistics = with_twins()
    channels = trace_channels(network)
    kept = choose(network, channels, statistics, share=0.9)
    stays = kept[channels.outputs[0]]
    assert stays[16:32].all() and (stays[:16] != stays[32:]).all()
    np.testing.assert_allclose(outputs(cut(network, channels, kept, statistics)), outputs(network), atol=1e-3)


def test_a_channels_harm_is_the_rise_of_the_plain_least_squares_error():
    random = np.random.default_rng(0)
    inputs, kernel = random.normal(size=(200, 8)) @ random.normal(size=(8, 8)), random.normal(size=(5, 8))
    moments = inputs.T @ inputs / 200

    def error(lost):
        left, wanted = np.delete(inputs, lost, axis=1), inputs @ kernel.T
        return np.square(left @ np.linalg.lstsq(left, wanted)[0] - wanted).sum() / 200

    reader = _Reader(np.arange(8), kernel[..., None, None], Statistics(moments, np.full(5, moments.trace())))
    for unit in (6, 1, 3):
        reader.remove(unit)
    rises = [error([6, 1, 3, unit]) - error([6, 1, 3]) for unit in (0, 2, 4, 5, 7)]
    np.testing.assert_allclose(reader.harms()[[0, 2, 4, 5, 7]], rises, rtol=1e-5)


def test_channels_that_the_loss_does_not_feel_go_first():
    network = loaded(NET + conv(48, 3, 2) + conv(16, 3, 2) + head("0,1", 2))
    network.weights[1].kernel[:8, 5:21] *= 10  # large weights, but only of filters without a gradient
    network.weights[1].kernel[8:, 5:21] *= 0.1
    statistics = uncorrelated(network) | {1: Statistics(np.eye(48), np.repeat([0.0, 1.0], 8))}
    channels = trace_channels(network)
    kept = choose(network, channels, statistics, share=0.9)
    assert np.flatnonzero(~kept[channels.outputs[0]]).tolist() == list(range(5, 21))


@pytest.mark.parametrize("share", [0.8, 0.5, 0])
def test_changed_widths_are_multiples_of_16_and_the_time_is_met(share):
    network = loaded(JOINS)
    channels, estimate = trace_channels(network), TimeEstimate(network)
    narrow = cut(network, channels, choose(network, channels, uncorrelated(network), share), uncorrelated(network))
    old, new = channels.widths, trace_channels(narrow).widths
    changed = [number for number, _, _ in network.weighted_layers if new[number] != old[number]]
    assert changed and not (new[changed] % 16).any()
    assert estimate(new) / estimate(old) <= max(share, estimate.least_share(channels))


def test_shortcuts_and_depthwise_layers_leave_most_of_the_starter_free():
    channels = trace_channels(starter())
    assert (np.concatenate(channels.outputs) == FIXED).mean() < 0.02


def test_flops_are_darknets_bflops():
    assert round(flops(ARCHITECTURES["yolov3-tiny"]().with_size((416, 416))) / 1e9, 2) == 5.56
    assert round(flops(ARCHITECTURES["yolov3"]().with_size((416, 416))) / 1e9, 2) == 65.86


def test_the_goal():
    by_map, by_time = PruningPlan(), PruningPlan(speedup=2)
    assert by_map.allows(0.9, 0.886) and not by_map.allows(0.9, 0.884) and by_time.allows(0.9, 0)
    assert not PruningPlan(speedup=2, max_loss=0).allows(0.9, 0.899)
    assert by_map.next_share(0.2, 1, undone=0) < by_map.next_share(0.2, 1, undone=1) < 1
    assert by_map.next_share(0.2, 1, undone=2) is by_map.next_share(0.99, 1, undone=0) is None
    assert by_time.next_share(0.2, 2, undone=0) is None and 0.9 < by_time.next_share(0.2, 1.9, undone=0) < 0.95
