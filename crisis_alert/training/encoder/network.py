"""A frozen encoder with a low-rank adapter (LoRA) on each of its linear maps, and a head over its tokens."""

import copy
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel

from crisis_alert.detection.encoder.outputs import OUTPUTS

RANK = 16
UNLIKELY = -5.0
_LAYER_NUMBER = re.compile(r"\.(\d+)\.")


class AdaptedLinear(nn.Module):  # type: ignore[misc]
    """weight + up @ down, of which only `up` and `down` learn."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.down = nn.Parameter(torch.randn(RANK, linear.in_features) / linear.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, RANK))

    def forward(self, states: Tensor) -> Tensor:
        flat = states.flatten(0, -2).to(self.weight.dtype)
        mapped = nn.functional.linear(flat, self.weight, self.bias)
        mapped.addmm_(flat @ self.down.T.to(flat.dtype), self.up.T.to(flat.dtype))
        return mapped.view(*states.shape[:-1], -1)


class AdaptedEncoder(nn.Module):  # type: ignore[misc]
    def __init__(self, folder: Path, exits: Sequence[int] = (), dtype: torch.dtype | None = None) -> None:
        """`exits` are the depths, in layers, at which a further head gives an early verdict."""
        super().__init__()
        if dtype is None:
            # bfloat16 trains several times faster where the CPU has it, and far slower where it does not.
            dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        # torch's fused attention is slower than the plain kind on windows this short.
        self.base = AutoModel.from_pretrained(folder, dtype=dtype, attn_implementation="eager")
        self.base.requires_grad_(False)
        for name, module in list(self.base.named_modules()):
            if isinstance(module, nn.Linear) and _LAYER_NUMBER.search(name):
                self.base.set_submodule(name, AdaptedLinear(module))
        self.head = nn.Linear(self.base.config.hidden_size, OUTPUTS)
        self.exits = nn.ModuleDict({str(depth): nn.Linear(self.base.config.hidden_size, OUTPUTS) for depth in exits})
        # No dropout: drawing its masks is slow on a CPU, and the adapter's low rank already regularises.
        self.eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """By window, token, head and output; the last head is the top one.

        A head is linear, so the mean over tokens is its output for a pooled sentence.
        """
        found = self.base(input_ids=ids, attention_mask=mask, output_hidden_states=bool(self.exits))
        early = [head(found.hidden_states[int(depth)].float()) for depth, head in self.exits.items()]
        return torch.stack([*early, self.head(found.last_hidden_state.float())], dim=2)

    def add_exits(self, depths: Sequence[int]) -> None:
        """To an encoder that has learnt already. Each starts as a copy of the top head."""
        self.exits.update({str(depth): copy.deepcopy(self.head) for depth in depths})

    def layers(self) -> list[list[nn.Parameter]]:
        """What learns, from the bottom layer up. The heads go with the top layer."""
        by_depth: dict[int, list[nn.Parameter]] = defaultdict(list)
        for name, module in self.base.named_modules():
            if isinstance(module, AdaptedLinear):
                by_depth[int(_LAYER_NUMBER.findall(name)[0])] += [module.down, module.up]
        by_depth[max(by_depth)] += [*self.head.parameters(), *self.exits.parameters()]
        return [by_depth[depth] for depth in sorted(by_depth)]

    def adapter(self) -> dict[str, Tensor]:
        """A copy of everything that training changes."""
        return {
            name: tensor.detach().clone()
            for name, tensor in self.named_parameters()
            if name.startswith(("head.", "exits.")) or name.endswith((".down", ".up"))
        }

    def set_adapter(self, adapter: dict[str, Tensor]) -> None:
        """A head that knew fewer categories keeps its rows, and the new ones start out unlikely."""
        missing = OUTPUTS - len(adapter["head.bias"])
        head = {
            "head.weight": nn.functional.pad(adapter["head.weight"], (0, 0, 0, missing)),
            "head.bias": nn.functional.pad(adapter["head.bias"], (0, missing), value=UNLIKELY),
        }
        self.load_state_dict(adapter | head, strict=False)
