import pytest

from swamr.report.labels import short_ids


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (["T1", "fourteen-chars"], []),
        (["FileDiscoveryScan", "FileDiscoverySort", "T1"], ["…Scan", "…Sort"]),
        (["file-discovery-10", "file-discovery-11"], ["…10", "…11"]),
        (["file-discovery-1", "file-discovery-1.2"], ["…1", "…1.2"]),
        (["indexing-service-scan-12", "search-service-scan-12"], ["index…-scan-12", "searc…-scan-12"]),
        (["one-long-id-by-itself"], ["one-l…y-itself"]),
    ],
)
def test_long_ids_lose_the_words_that_they_share(ids, labels):
    assert list(short_ids(ids).values()) == labels
