import sys

import numpy as np
import pandas as pd
import pytest
import scoringrules
import torch

from tailcast.models.ept.losses import point_losses
from tailcast.models.ept.patches import Patches
from tailcast.models.ept.roughness import excess
from tailcast.models.ept.windows import Windows
from tailcast.models.sun import count_days, insolation
from tailcast.models.tensors import fair_crps
from tailcast.models.training.optimiser import make_optimiser


def sunshine(time, hours, lat, lon):
    days = count_days(np.array([time], "datetime64[s]"))
    return insolation(days, hours / 24, *(torch.tensor(x).deg2rad() for x in (lat, lon)))[0]


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="pvlib does not install on Python 3.15")
@pytest.mark.parametrize("hours", [1, 6, 24])
@pytest.mark.parametrize("time", ["1955-03-20T06", "2021-06-21T13", "2024-11-03T00"])
def test_sunshine_is_pvlibs_averaged_minute_by_minute(time, hours):
    from pvlib import irradiance, solarposition

    minutes = pd.date_range(end=time, periods=60 * hours, freq="min", tz="UTC")
    minutes -= pd.Timedelta("30s")
    strength = irradiance.get_extra_radiation(minutes, 1, method="nrel").to_numpy()
    for lat, lon in [(-90.0, 0.0), (-33.0, 151.0), (0.0, 280.0), (55.5, 7.75), (80.0, -170.0)]:
        zenith = solarposition.get_solarposition(minutes, lat, lon)["zenith"].to_numpy()
        expected = (np.cos(np.radians(zenith)).clip(min=0) * strength).mean()
        assert sunshine(time, hours, [lat], [lon]).item() == pytest.approx(expected, abs=2e-3)


def test_a_night_and_a_polar_winter_are_exactly_dark():
    assert sunshine("2021-03-01T02", 3, [50.0], [0.0]).item() == 0
    assert not sunshine("2021-12-21T12", 24, [75.0, 90.0], [0.0, 123.0]).any()


@pytest.mark.parametrize(("rows", "columns", "side"), [(21, 31, 4), (2, 2, 1), (1, 5, 3)])
def test_patches_join_into_the_map_they_were_cut_from(rows, columns, side):
    maps, patches = torch.randn(2, 3, rows, columns), Patches(rows, columns, side, False)
    assert torch.equal(patches.join(patches.cut(maps).flatten(3)), maps)


@pytest.mark.parametrize(("periodic", "west"), [(True, 7), (False, 0)])
def test_a_halo_wraps_only_on_a_periodic_grid(periodic, west):
    maps = torch.arange(8.0).expand(1, 1, 4, 8)
    assert Patches(4, 8, 4, periodic).cut(maps, 1)[0, 0, 0, 1].tolist() == [west, 0, 1, 2, 3, 4]


def neighbours(rows, columns, **options):
    """Which tokens each token hears, found by making each one's value a unit vector."""
    windows, count = Windows(rows, columns, **options), rows * columns
    projected = torch.cat([torch.zeros(count, 2 * count), torch.eye(count)], 1)[None]
    return windows(projected, windows.new_bias(1) * 0)[0].detach()


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(13, 21), (3, 50), (17, 8), (5, 6)])
@pytest.mark.slow
def test_windows_split_the_tokens_and_never_attend_to_padding(rows, columns, shifted, periodic):
    weights = neighbours(rows, columns, periodic=periodic, shifted=shifted)
    heard = weights > 0
    assert heard.diagonal().all() and torch.equal(heard, heard.T)
    torch.testing.assert_close(weights, heard / heard.sum(1, keepdim=True))
    assert heard.all() if rows * columns == 30 else heard.sum(1).max() <= 64


@pytest.mark.parametrize("periodic", [False, True])
def test_shifted_windows_cross_the_seam_of_a_periodic_grid_alone(periodic):
    assert (neighbours(10, 24, periodic=periodic, shifted=True)[0, 23] > 0) == periodic


def test_the_crps_loss_prefers_members_as_smooth_as_the_truth():
    draws = torch.from_numpy(np.random.default_rng(0).normal(size=(5, 4000, 8, 8)))
    truth, smooth = draws[:3, :, :1, :1].expand(-1, -1, 8, 8).split([1, 2])
    errors = torch.stack([smooth - truth, draws[3:] - truth], 1)  # Alike at any single point.
    plain = fair_crps(errors).mean((1, 2, 3)).tolist()
    ours = point_losses(errors, "crps", periodic=False).mean((1, 2, 3)).tolist()
    assert plain[1] == pytest.approx(plain[0], rel=0.1)
    assert ours[0] == pytest.approx(plain[0]) and ours[1] > 1.3 * ours[0]


def test_the_loss_of_two_members_is_the_fair_crps():
    errors = torch.randn(2, 50, generator=torch.Generator().manual_seed(0)).double()
    expected = scoringrules.crps_ensemble(np.zeros(50), errors.T.numpy(), estimator="fair")
    np.testing.assert_allclose(fair_crps(errors), expected, atol=1e-12)
    assert torch.equal(fair_crps(errors[:1]), errors[0].abs())


@pytest.mark.slow
def test_the_optimiser_solves_correlated_least_squares_where_adam_stalls():
    def error_after(make):
        torch.manual_seed(0)
        x = torch.randn(512, 1) + torch.randn(512, 16).cumsum(1) / 10
        layer, wanted = torch.nn.Linear(16, 4, bias=False), torch.randn(4, 16)
        optimiser = make(layer)
        for step in range(800):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 800)
            optimiser.zero_grad()
            (layer(x) - x @ wanted.T).square().mean().backward()
            optimiser.step()
        return (layer.weight - wanted).abs().max().item()

    assert error_after(lambda layer: make_optimiser(layer, rate=0.1, decay=0)) < 0.1
    assert error_after(lambda layer: torch.optim.Adam(layer.parameters())) > 1


def test_a_checkerboard_is_cut_down_to_the_limit_and_a_smooth_wave_is_kept():
    y, x = torch.meshgrid(torch.arange(60.0), torch.arange(64.0), indexing="ij")
    wave, board = 100 * torch.sin(2 * torch.pi * x / 64), (-1) ** (x + y)
    limit = torch.tensor(2.0)
    assert not excess(wave + board, limit, True).any()
    rough = wave + 50 * board
    torch.testing.assert_close(
        rough - excess(rough, limit, True), wave + 2 * board, atol=0.01, rtol=0
    )
