"""Made-up results of a GPU that does not exist, for the tests of `report` and `compare`."""

import csv
import io
import json

COLUMNS = (
    "id name op pass shape data precision recipe variant tuning device math regime timer cache "
    "status message time_us time_low_us time_high_us samples tflops gbps peak_fraction "
    "speedup_vs_bf16 error cosine check verified saved_bytes workspace_bytes peak_bytes sm_mhz "
    "energy_j"
).split()

ERRORS = {"bf16": 0.00166, "fp8": 0.0375, "nvfp4": 0.134}


def row(m, precision, variant, time_us, scaling="tensor", **changes):
    """An `ok` row of a gemm with n = k = 4096."""
    recipe = f"scaling={scaling} fast_accum=false" if precision == "fp8" else ""
    named = "" if scaling == "tensor" else f" scaling={scaling}"
    return {
        **dict.fromkeys(COLUMNS, ""),
        "name": f"gemm m={m} n=4096 k=4096 precision={precision}{named} variant={variant}",
        "op": "gemm",
        "pass": "fwd",
        "shape": f"m={m} n=4096 k=4096 layout=nt",
        "data": "normal",
        "precision": precision,
        "recipe": recipe,
        "variant": variant,
        "device": "Imaginary GPU",
        "math": "emulated" if precision == "nvfp4" else "native",
        "regime": "burst",
        "timer": "cupti",
        "cache": "cold",
        "status": "ok",
        "time_us": time_us,
        "time_low_us": round(time_us * 0.997, 3),
        "time_high_us": round(time_us * 1.003, 3),
        "samples": 24,
        "tflops": round(2 * m * 4096 * 4096 / time_us / 1e6, 3),
        "peak_fraction": 0.815,
        "error": ERRORS[precision],
        "cosine": 0.999,
        "check": 1.5e-05,
        "verified": "full",
        "saved_bytes": 0,
        "workspace_bytes": 1024,
        "peak_bytes": m * 32768,
        "format_version": 1,
        **changes,
    }


def sweep():
    """Two cases, with two variants in bf16 and two recipes in FP8."""
    return [
        row(4096, "bf16", "hopper", 160.125),
        row(4096, "bf16", "cublaslt", 200.25),
        row(4096, "fp8", "hopper", 110.0, scaling="block", error=0.03, peak_bytes=201326592),
        row(4096, "fp8", "hopper", 100.0),
        row(4096, "nvfp4", "hopper", 320.25),
        row(32768, "bf16", "hopper", 1800.5),
        row(32768, "bf16", "cublaslt", 1250.375),
        row(32768, "fp8", "hopper", 1000.3),
    ]


def step(batch, precision, seconds, checkpointing=False, **changes):
    """An `ok` row of a training step, of which two thirds are its FFNs."""
    shape = f"model=imaginary batch={batch} seq=2048"
    named = " checkpointing=true" if checkpointing else ""
    time_us = seconds * 1e6
    shares = {"ln_mlp": 0.66, "linear": 0.2, "attention": 0.1, "lm_loss": 0.04}
    members = {
        "name": f"step {shape} precision={precision}{named} variant=graph",
        "op": "step",
        "pass": "train",
        "shape": shape,
        "recipe": f"checkpointing={str(checkpointing).lower()}",
        "regime": "sustained",
        "cache": "warm",
        "verified": "parts",
        "peak_bytes": batch * 12 * 2**30,
        "tokens_per_s": batch * 2048 / seconds,
        "mfu": 0.07 * batch / seconds,
        "loss": 12.25,
        "time_by_op": " ".join(f"{op}={round(part * time_us)}" for op, part in shares.items()),
    }
    return row(batch, precision, "graph", time_us, **{**members, **changes})


def steps():
    """Two cases, in one of which only a checkpointed step fits."""
    unknown = ["time_us", "time_low_us", "time_high_us", "tokens_per_s", "mfu", "loss", "error"]
    misfit = {**dict.fromkeys([*unknown, "time_by_op"], ""), "status": "out_of_memory"}
    message = "needs 98.1 GiB (96.0 GiB for its buffers, the rest to verify it); 78.6 GiB is free"
    return [
        step(4, "bf16", 0.5),
        step(4, "fp8", 0.32),
        step(4, "nvfp4", 0.8),
        {**step(8, "bf16", 1), **misfit, "message": message},
        step(8, "bf16", 1.25, checkpointing=True, peak_bytes=20 * 2**30),
    ]


def as_text(rows, columns=None, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def parse(text):
    return list(csv.DictReader(io.StringIO(text), strict=True))


def as_journal(rows):
    """The rows as a rows.jsonl."""

    def record(each):
        members = {name: cell for name, cell in each.items() if cell != "" and name != "samples"}
        emulated = members.pop("math", "") == "emulated"
        samples = [each["time_us"]] * each["samples"]
        return {**members, "planned": True, "emulated": emulated, "samples_us": samples}

    return "".join(json.dumps(record(each)) + "\n" for each in rows)
