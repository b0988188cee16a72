"""Tests the installed package with tensors on the host. PyTorch may have a Python of its own, so this runs apart."""

import gc
import os
import unittest
from typing import Any

import hone
import numpy as np
import torch

DEVICES = os.environ.get("HONE_TEST_DEVICES", "").split() or ["ref", "cpu"]
PLACE = os.environ.get("HONE_TORCH_DEVICE", "cpu")
# Inductor takes a minute to compile its own kernels for a CPU.
BACKEND = os.environ.get("HONE_TORCH_BACKEND", "aot_eager")


class Tensors(unittest.TestCase):
    def test_every_type_comes_back_as_a_tensor(self) -> None:
        same = hone.Program("cpu")["x => x"]
        for dtype in [
            torch.bool,
            torch.uint8,
            torch.int8,
            torch.int16,
            torch.int32,
            torch.int64,
            torch.float16,
            torch.bfloat16,
            torch.float64,
        ]:
            x = torch.arange(-2, 3).to(dtype)
            torch.testing.assert_close(same(x), x, rtol=0, atol=0)

    def test_views_give_right_answers_and_stay_unchanged(self) -> None:
        m = torch.arange(48.0).reshape(6, 8)
        for device in DEVICES:
            double = hone.Program(device)["x => x + x"]
            for view in [m, m.T, m[1:5:2, 3:], m[:, 2], m[0].expand(3, 8), m[:0]]:
                torch.testing.assert_close(double(view), view + view)
        torch.testing.assert_close(m, torch.arange(48.0).reshape(6, 8))

    def test_a_lazily_negated_view_keeps_its_sign(self) -> None:
        x = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
        torch.testing.assert_close(hone.Program("cpu")["x => x + x"](x), torch.tensor([-4.0, 8.0]))

    def test_a_result_outlives_its_program(self) -> None:
        with hone.Program("cpu") as program:
            y = program["x => x * x"](torch.arange(1000.0))
        gc.collect()
        torch.testing.assert_close(y, torch.arange(1000.0) ** 2)

    def test_out_and_changes_in_place(self) -> None:
        x, out = torch.arange(6.0), torch.zeros(6, 2)
        for target in (torch.zeros(6), out[:, 1], x):
            self.assertIs(hone.Program("cpu")["x => 2 * flip(x)"](x, out=target), target)
            torch.testing.assert_close(target, 2 * torch.arange(6.0).flip(0))
        big, version = torch.ones(1 << 16), 0
        self.assertIs(smooth(big, 0.5), big)
        self.assertEqual((big[1], big._version > version), (2, True))


@hone.jit
def smooth(u: Any, k: Any) -> Any:
    u[1:-1] += k * (u[:-2] + u[2:])
    return u


@hone.jit
def gated(x: Any, w: Any, floor: float) -> Any:
    y = x @ w
    y[y > floor] = np.sqrt(y[y > floor])
    return y, y.argmax(1)


def gated_in_torch(x: Any, w: Any, floor: float) -> Any:
    y = x @ w
    return torch.where(y > floor, y.clamp(min=floor).sqrt(), y), None


class Operator(unittest.TestCase):
    """It is on the device of $HONE_TORCH_DEVICE."""

    def random(self, *shape: int) -> Any:
        return torch.randn(shape, dtype=torch.float64, device=PLACE, requires_grad=True)

    def test_derivatives(self) -> None:
        torch.manual_seed(0)
        source = """struct Line { slope: f64[_], shift: f64 }
        fn f(line: Line, x: f64[n], k: i64) -> (f64, f64[n]) {
          return (sum(x ** 3) * line.shift, sin(x) * line.slope * f64(k));
        }"""
        f, given = hone.loads(source, PLACE).f, (self.random(4), self.random(), self.random(4))
        self.assertTrue(torch.autograd.gradcheck(lambda a, b, x: f({"slope": a, "shift": b}, x, k=3), given))
        self.assertTrue(torch.autograd.gradgradcheck(lambda a, b, x: f((a, b), x, 3), given))
        self.assertTrue(torch.autograd.gradcheck(lambda u: smooth(u * u, 0.25), self.random(5)))

    def test_a_model_trains_as_it_does_in_pytorch(self) -> None:
        def train(layer: Any, compiled: Any) -> Any:
            torch.manual_seed(0)
            x, w, head = self.random(16, 4).detach(), self.random(4, 8), torch.nn.Linear(8, 1, device=PLACE).double()
            loss = compiled(lambda x, w: ((head(layer(x, w, 0.1)[0]) - x[:, :1]) ** 2).mean())
            optimiser, losses = torch.optim.SGD([w, *head.parameters()], 0.05), []
            for _ in range(20):
                optimiser.zero_grad()
                losses.append(loss(x, w))
                losses[-1].backward()
                optimiser.step()
            return torch.stack(losses).detach()

        wanted = train(gated_in_torch, lambda f: f)
        self.assertLess(wanted[-1], wanted[0] / 2)
        torch.testing.assert_close(train(gated, lambda f: f), wanted)
        torch.testing.assert_close(train(gated, torch.compile(fullgraph=True, backend=BACKEND)), wanted)

    def test_compiled_graphs_take_any_size(self) -> None:
        f = hone.Program(PLACE)["(a, x) => a * cumsum(x)"]
        compiled = torch.compile(lambda x, a: f(a, x.cos()) + 1, fullgraph=True, backend=BACKEND)
        for n in (3, 5, 8):
            x = self.random(n).detach()
            torch.testing.assert_close(compiled(x, n), n * x.cos().cumsum(0) + 1)

    def test_vmap(self) -> None:
        x, w = self.random(3, 5).detach(), self.random(5).detach()
        torch.testing.assert_close(torch.vmap(hone.Program(PLACE)["dot"], (0, None))(x, w), x @ w)

    def test_errors(self) -> None:
        program = hone.Program(PLACE)
        self.assertRaisesRegex(hone.RunError, "out of bounds", program["x => x[9]"], self.random(3))
        self.assertRaisesRegex(hone.RefusedError, "depends on the data", program["x => x[x > 0]"], self.random(3))


if __name__ == "__main__":
    unittest.main()
