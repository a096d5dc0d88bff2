"""The bad network of scripts/check_first_run.py, with small files. The whole script takes minutes."""

import check_first_run
from samples import write_cifar

from pnka.datasets import downloads
from pnka.datasets.cifar.releases import RELEASES
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce


def test_cifar_arrives_from_the_mirror_that_refuses_at_first(server, tmp_path, monkeypatch):
    release = RELEASES["cifar10"]
    write_cifar(release, tmp_path / "published")
    archive = check_first_run.packed(tmp_path / "published" / release.folder) + bytes(1 << 20)  # gzip ignores the zeros
    monkeypatch.setattr(check_first_run, "CRAWL", 10e6)
    monkeypatch.setattr(downloads, "CRAWLING", float("inf"))
    monkeypatch.setattr(downloads, "SECONDS_BETWEEN_REPORTS", 1e-9)
    places = [f"output_dir='{tmp_path}'", f"data_dir='{tmp_path}/data'"]
    with check_first_run.bad_network({"cifar10": archive}, 100e6) as (mirror, urls):
        settings = load_settings(
            "dataset=cifar10", "target=data", "verify_data=false", "executor=inline", *places, *urls
        )
        addresses = [*settings.dataset.urls.values(), *settings.words.urls.values()]
        assert all("://127.0.0.1:" in url for own in addresses for url in downloads.as_list(own))
        assert reproduce(settings, tmp_path / "paper").complete
    assert mirror.refused == {"cifar10": 2}
