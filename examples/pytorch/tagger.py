"""A small model that gives each token a probability for each tag.

python3 tagger.py STEM TOKEN...  saves it as STEM.py and STEM.safetensors, and prints its answer.
"""

import sys
from pathlib import Path

import torch
from save import save
from torch import nn

WORDS, WIDTH, TAGS = 1000, 64, 6


class Tagger(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, TAGS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embedding(tokens)
        x = x + self.down(nn.functional.gelu(self.up(self.norm(x))))
        return self.head(x).softmax(dim=-1)


def main() -> None:
    torch.manual_seed(0)
    model = Tagger().eval().cuda()

    example = torch.randint(WORDS, (20,)).cuda()
    torch._dynamo.mark_dynamic(example, 0)  # One file then serves every length.
    save(model, (example,), Path(sys.argv[1]))

    tokens = torch.tensor([int(word) for word in sys.argv[2:]]).cuda()
    for row in model(tokens).tolist():
        print(*(f"{probability:.6f}" for probability in row))


if __name__ == "__main__":
    main()
