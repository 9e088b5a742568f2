import gc

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Otherwise the garbage collector walks the libraries' objects again and again, for a tenth of the tests' time.
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(params=["single", "lda"])
def family(request):
    return request.param


@pytest.fixture
def thumbnails(monkeypatch):
    """Figures are still laid out and written in every format, but small, and with one layout for all formats."""
    from matplotlib.figure import Figure

    savefig = Figure.savefig

    def save(figure, *arguments, **options):
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        savefig(figure, *arguments, **options | {"dpi": 30})

    monkeypatch.setattr(Figure, "savefig", save)
