import pytest
import torch

from vsr.classical.imaging import Camera, Imaging, Motion
from vsr.classical.keller import AlongFlow
from vsr.classical.solvers import Gradient
from vsr.degradation.kernels import kernel_side
from vsr.degradation.model import downscale
from vsr.motion.align import adaptive_warp, trilinear_warp, warp


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("name", ["camera", "motion", "imaging", "gradient", "along the flow"])
def test_each_operator_has_its_true_adjoint(name, scale):
    torch.manual_seed(0)
    camera = Camera(torch.rand(kernel_side(scale), kernel_side(scale)), scale)
    flows = 3 * torch.randn(3, 2, 11, 13)  # many point out of the frame
    operator, count = {
        "camera": (camera, 2),
        "motion": (Motion(flows, camera), 3),
        "imaging": (Imaging(camera, flows), 1),
        "gradient": (Gradient(), 2),
        "along the flow": (AlongFlow(Motion(flows, camera)), 4),
    }[name]
    x = camera.enlarged(torch.zeros(count, 1, 11, 13)).normal_()
    y = operator(x) + torch.randn_like(operator(x))
    there, back = (operator(x) * y).sum(), (x * operator.adjoint(y.clone())).sum()
    assert float(there) == pytest.approx(float(back), rel=1e-4)


def test_the_camera_is_the_degradation_that_networks_learn():
    kernel, scene = torch.rand(18, 18), torch.rand(1, 1, 40, 48)
    assert torch.allclose(Camera(kernel, 2)(scene), downscale(scene, kernel[None], 2), atol=1e-3)


def test_the_other_aligners_hold_the_plain_warp_as_a_case():
    torch.manual_seed(0)
    clip, flow = torch.rand(1, 3, 2, 12, 14), torch.randn(1, 2, 12, 14).clamp(-2, 2)
    kernels = torch.zeros(1, 4, 4, 12, 14)
    kernels[:, 1:3, 1:3] = 1
    onward = torch.cat([flow, torch.ones_like(flow[:, :1])], 1)
    plain = warp(clip[:, 2], flow)
    for own in (
        adaptive_warp(clip[:, 2], flow, kernels.flatten(1, 2)),
        trilinear_warp(clip, onward),
    ):
        assert torch.allclose(own[..., 3:-3, 3:-3], plain[..., 3:-3, 3:-3], atol=1e-4)
