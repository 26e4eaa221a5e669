import pytest


@pytest.fixture
def dry_run(steptune):
    """The names of a sweep's candidates, each as a dict, and what the program said beside them."""

    def run(*words, **options):
        done = steptune("run", *words, "--dry-run", "--device", "cpu", **options)
        names = [line.split()[1:] for line in done.stdout.splitlines()]
        return [dict(pair.split("=", 1) for pair in name) for name in names], done.stderr

    return run


@pytest.fixture
def refusal(dry_run):
    return lambda *words, **options: dry_run(*words, check=2, **options)[1]


@pytest.fixture
def shared(request):
    folder = request.config.rootpath.parent / "shared/data"
    if not (folder / "models").is_dir():
        pytest.skip("needs ../shared/data")
    return folder
