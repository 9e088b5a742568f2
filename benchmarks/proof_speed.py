"""The CPU time that `prove` takes for each bound of the catalogue that it proves, with its sharpest constant."""

import time

import verify

if __name__ == "__main__":
    prove = verify.prove  # loads the prover, which is not timed
    for claim in verify.CLAIMS.values():
        for bound in claim.bounds:
            start = time.process_time()
            if prove(claim, bound.name).status == "proved":
                print(f"{claim.name} {bound.name}: {time.process_time() - start:.2f} s")
