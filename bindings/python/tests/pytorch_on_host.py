"""Tests the installed package with tensors on the host. PyTorch may have a Python of its own, so this runs apart."""

import gc
import os
import unittest

import hone
import torch

DEVICES = os.environ.get("HONE_TEST_DEVICES", "").split() or ["ref", "cpu"]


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

    def test_a_gradient_is_not_lost_silently(self) -> None:
        with self.assertRaisesRegex((TypeError, BufferError, RuntimeError), "detach"):
            hone.Program("cpu")["x => x * x"](torch.ones(3, requires_grad=True))


if __name__ == "__main__":
    unittest.main()
