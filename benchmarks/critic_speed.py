"""Training and embedding on a corpus of AG News's shape, against a plain dense version of Hsu's pair critic.

python benchmarks/critic_speed.py [--device cuda]
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from timing import against, best_times
from torch import nn

from contrastive import ContrastiveEmbedding
from contrastive.text.critics import CosineTrainer, PairTrainer
from contrastive.views import split
from topicsim.data import tally

VOCABULARY, LENGTH, BATCH, LANDMARKS = 16_700, 38, 512, 100


def zipf_documents(n_docs, vocab_size, rng):
    frequency = 1 / np.arange(3, vocab_size + 3)
    words = rng.choice(vocab_size, n_docs * LENGTH, p=frequency / frequency.sum())
    return tally(np.repeat(np.arange(n_docs), LENGTH), words, (n_docs, vocab_size))


class Dense:
    """The two views' counts side by side, through three layers of 300 units."""

    def __init__(self, device):
        self.network, self.device = nn.Sequential(), device
        for width, next_width in pairwise([2 * VOCABULARY, 300, 300, 300]):
            self.network.extend([nn.Linear(width, next_width), nn.BatchNorm1d(next_width), nn.ReLU(), nn.Dropout(0.1)])
        self.network.append(nn.Linear(300, 1)).to(device)
        self.optimiser = torch.optim.RMSprop(self.network.parameters(), lr=0.001)

    def tensor(self, docs):
        return torch.from_numpy(docs.astype(np.float32).toarray()).to(self.device)

    def train(self, docs, rng):
        self.network.train()
        truth = (torch.arange(2 * BATCH, device=self.device) < BATCH).float()
        for rows in rng.permutation(docs.shape[0]).reshape(-1, BATCH):
            x, z = map(self.tensor, split(docs[rows], np.full(BATCH, LENGTH // 2), rng))
            scores = self.network(torch.cat([torch.cat([x, z], dim=1), torch.cat([x, z.roll(1, dims=0)], dim=1)]))
            self.optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(scores[:, 0], truth).backward()
            self.optimiser.step()

    @torch.no_grad()
    def embed(self, docs, landmarks):
        self.network.eval()
        z = self.tensor(landmarks)
        for part in self.tensor(docs).split(4):
            self.network(torch.cat([part.repeat_interleave(len(z), dim=0), z.repeat(len(part), 1)], dim=1)).cpu()


def compare(title, target, device, contenders):
    def finished(work):
        return lambda: (work(), device.type == "cuda" and torch.cuda.synchronize())

    times, _ = best_times({name: finished(work) for name, (_, work) in contenders.items()}, rounds=3)
    rates = {name: pairs / times[name] for name, (pairs, _) in contenders.items()}
    print(title)
    for name, rate in rates.items():
        ratio = rate / rates["dense pair critic"]
        print(f"  {name:20}{rate:14,.0f}" + ("" if "dense" in name else f"  {ratio:9,.1f}×  {against(ratio, target)}"))


def speed(device):
    rng = np.random.default_rng(0)
    docs = zipf_documents(32 * BATCH, VOCABULARY, rng)
    dense, pair, few = Dense(device), PairTrainer(docs, 1, rng, device), docs[: 4 * BATCH]
    cosine = CosineTrainer(docs, 256, 1, rng, device)
    training = {
        "dense pair critic": (few.shape[0], lambda: dense.train(few, rng)),
        "pair critic": (docs.shape[0], lambda: list(pair.run())),
        "cosine critic": (cosine.steps_per_epoch * cosine.batch_size, lambda: list(cosine.run())),
    }
    compare("Training, true pairs a second (false pairs are not counted)", 5, device, training)
    critic, landmarks = pair.critic(), docs[-LANDMARKS:]
    embedding = ContrastiveEmbedding(LANDMARKS, epochs=1, device=device).fit(docs)
    scoring = {
        "dense pair critic": (32 * LANDMARKS, lambda: dense.embed(docs[:32], landmarks)),
        "pair critic": (few.shape[0] * LANDMARKS, lambda: critic.log_odds(few, landmarks)),
        "cosine critic": (docs.shape[0] * LANDMARKS, lambda: embedding.transform(docs)),
    }
    compare(f"Embedding against {LANDMARKS} landmarks, pairs a second", 3, device, scoring)


def peak_memory(n_docs, vocab_size):
    docs = zipf_documents(n_docs, vocab_size, np.random.default_rng(0))
    ContrastiveEmbedding(LANDMARKS, epochs=1).fit(docs).transform(docs)
    # Linux carries ru_maxrss over from the parent, so its own record is read where there is one.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory():
    print("Peak memory of a process that fits and embeds")
    for size in (20_000, 200_000):
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            peak = pool.submit(peak_memory, size, size).result()
        print(f"  {size:,} documents × {size:,} words: {peak / 2**30:.2f} GiB (dense: {4 * size**2 / 2**30:.1f} GiB)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    speed(torch.device(parser.parse_args().device))
    memory()
