"""Cached tileable textures. All simulated water is a warp of these."""

import math
from functools import cache

import cv2
import numpy as np

TEXTURE_SIDE = 512
FEATURE_TEXELS = 16  # texels across a typical feature, in every texture


def compute_frequencies() -> tuple[np.ndarray, np.ndarray]:
    """Returns the x frequency and the radial frequency of each spectral term, in cycles per feature."""
    along = np.fft.fftfreq(TEXTURE_SIDE) * FEATURE_TEXELS
    return along[None, :], np.maximum(np.hypot(along[None, :], along[:, None]), 1e-6)


def make_noise_field(seed: int, amplitude: np.ndarray) -> np.ndarray:
    """Returns complex noise with this spectrum, whose real part has unit variance."""
    rng = np.random.default_rng(seed)
    values = np.fft.ifft2(
        amplitude * (rng.normal(size=(TEXTURE_SIDE, TEXTURE_SIDE)) + 1j * rng.normal(size=(TEXTURE_SIDE, TEXTURE_SIDE)))
    )
    return ((values - values.mean()) / values.real.std()).astype(np.complex64)


@cache
def make_cloud_texture(falloff: float = 1.6) -> np.ndarray:
    """Returns fractal noise. A smaller `falloff` has more high-frequency energy."""
    _, k = compute_frequencies()
    return np.real(
        make_noise_field(round(falloff * 100), (k**2 + 0.09) ** (-falloff / 2) * np.exp(-((k / 7) ** 2)))
    ).copy()


@cache
def make_wave_field(spread: int = 2) -> np.ndarray:
    """Returns the slopes of waves that run along x, as a complex field: turning its phase makes them travel.

    A larger `spread` gives longer crests.
    """
    kx, k = compute_frequencies()
    return make_noise_field(
        spread, np.maximum(kx / k, 0) ** spread * np.exp(-((0.45 / k) ** 2) - (k / 5) ** 2) / (k + 0.2) ** 1.5
    )


@cache
def make_ripple_texture(spread: int = 2) -> np.ndarray:
    """Returns one frame of `make_wave_field`, with the sharp crests and broad troughs of real water."""
    slope = make_wave_field(spread)
    y, x = np.mgrid[:TEXTURE_SIDE, :TEXTURE_SIDE].astype(np.float32)
    return cv2.remap(np.real(slope).copy(), x + 1.1 * np.imag(slope), y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@cache
def make_foam_texture() -> np.ndarray:
    """Returns the filament pattern of decaying foam: about 1 on a filament and -1 between them."""
    _, k = compute_frequencies()
    net = sum(-np.abs(np.real(make_noise_field(seed, np.exp(-((k / seed) ** 2))))) / seed**0.5 for seed in (1, 2, 4))
    return np.asarray((net - np.mean(net)) / np.std(net), np.float32)


def sample_texture(
    rng: np.random.Generator,
    texture: np.ndarray,
    shape: tuple[int, ...],
    grain_px: float,
    stretch: float = 1,
    angle: float = 0,
) -> np.ndarray:
    """Returns a random crop with features of `grain_px` along `angle`, and `stretch` times that across it."""
    c, s = math.cos(angle) * FEATURE_TEXELS / grain_px, math.sin(angle) * FEATURE_TEXELS / grain_px
    x, y = rng.uniform(0, TEXTURE_SIDE, 2)
    warp = np.array([[c, s, x], [-s / stretch, c / stretch, y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(texture, warp, (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_WRAP)
