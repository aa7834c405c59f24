"""The colours that a camera gives the points: light, paint, exposure and noise."""

import numpy as np
from numpy import ndarray

from protopoint.simulation.indoor.fields import pattern
from protopoint.simulation.indoor.sight import Samples, Sight, View
from protopoint.simulation.indoor.solids import Interior
from protopoint.simulation.rng import Rng

_BLUER = np.array([-1, 0, 1], np.float32)


def lighting(interior: Interior, sight: Sight, points: Samples, rows: ndarray, rng: Rng) -> ndarray:
    """Brightness, about 1: lamps that cast shadows, over a glow from all round that fades in corners."""
    xyz, normals = points.xyz.take(rows, axis=0), points.normals.take(rows, axis=0)
    direct, reached = np.zeros((2, len(rows)), np.float32)
    for lamp in np.array(interior.lamps):
        lit, towards = sight.visible(points, rows, lamp, View(reach=7.0)), lamp.astype(np.float32) - xyz
        squares = np.einsum("ij,ij->i", towards, towards)
        direct += lit * np.einsum("ij,ij->i", towards, normals) / np.sqrt(squares) / (1 + squares / 6)
        reached += lit
    ambient = 1 - rng.uniform(0.1, 0.6) * (reached == 0) + rng.uniform(0, 0.2) * normals[:, 2].clip(None, 0)
    direct = np.sqrt(direct / (direct.mean() + 1e-6) + 0.1)
    return (ambient + rng.uniform(0.05, 0.5) * (direct - 1)).clip(0.15).astype(np.float32)


def painted(xyz: ndarray, owners: ndarray, light: ndarray, paints: dict[str, ndarray], rng: Rng) -> ndarray:
    grain = pattern(xyz, paints["grain_size"][owners, None], rng)
    grain = grain[:, :1] + paints["motley"][owners, None] * (grain - grain[:, :1])
    light = light + paints["glow"][owners] * (1.15 - light)
    plain = np.column_stack([paints[name] for name in ("red", "green", "blue")]).take(owners, axis=0)
    marks = rng.many.standard_normal(len(xyz), np.float32)
    marks = paints["speckle"][owners] * marks * np.where(marks < 0, 0.6 * marks * marks, 0.6)  # mostly dark ones

    # Exposure and white balance drift from one photograph to the next, and shadows have a tint.
    drift = pattern(xyz, rng.scale(1.5, 7), rng)
    tint = rng.scale(0.008, 0.06) * drift[:, 1] + rng.uniform(-0.05, 0.2) * np.log(light)
    stops = rng.scale(0.03, 0.2) * drift[:, 0] + marks
    return (
        plain * light[:, None] * np.exp(paints["grain"][owners, None] * grain + stops[:, None] + tint[:, None] * _BLUER)
    )


def exposed(colour: ndarray, xyz: ndarray, busy: ndarray, carried: bool, rng: Rng) -> ndarray:
    """8 bits. Where a point is `busy`, from 0 to 1, photographs disagree and leave blotches."""
    if carried:
        warmth, colour = rng.gauss(0.09, 0.07), colour ** rng.uniform(1, 1.5)
        gain, blotchy = rng.uniform(0.45, 0.9) / colour.mean() ** 0.3, rng.scale(0.08, 0.4)
    else:
        warmth, blotchy = rng.gauss(0.04, 0.05), rng.scale(0.05, 0.35)
        gain = rng.uniform(0.75, 1.02) * (0.55 / colour.mean()) ** 0.4
    seams = np.tanh(rng.uniform(1, 4) * pattern(xyz, rng.scale(1.2, 4), rng)) * (
        rng.scale(0.04, 0.3) if carried else rng.scale(0.005, 0.05)
    )
    colour = colour * np.exp(seams[:, :1] + 0.25 * seams[:, 1:2] * _BLUER)
    blotches, fine = (pattern(xyz, rng.scale(*sizes), rng) for sizes in ((0.2, 0.7), (0.06, 0.15)))
    blotches = (blotches + fine * np.float32(0.8)) * (blotchy * (0.02 + rng.uniform(0, 0.3) * carried + busy))[:, None]
    colour = colour * np.exp(blotches[:, :1] + 0.2 * blotches[:, 1:2] * _BLUER + 0.07 * blotches)
    colour *= 255 * gain * np.exp([warmth / 2, rng.gauss(0.008, 0.012), -warmth])
    colour += rng.scale(0.5, 3.5 + 3 * carried) * (fine[:, 2:] * _BLUER + 0.4 * fine)
    colour += rng.scale(0.3, 4) * rng.many.standard_normal((len(colour), 1), np.float32)
    return colour.clip(0, 255).astype(np.uint8)
