from itertools import product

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
        (
            ["FileDiscoveryScan", "FileDiscoverySort", "DocumentationSite"],
            ["…DiscoveryScan", "…DiscoverySort", "Docum…tionSite"],
        ),
        (["file-service.read_ignore_rules", "file-service.parse_ignore_rules"], ["…read…re_rules", "…pars…re_rules"]),
    ],
)
def test_long_ids_lose_the_words_that_they_share(ids, labels):
    assert list(short_ids(ids).values()) == labels


def test_no_two_ids_get_the_same_label():
    words = ["service", "services-of-a-long-name", "index", "1"]
    labels = short_ids(["-".join(each) for count in (2, 3, 4) for each in product(words, repeat=count)])
    assert len(set(labels.values())) == len(labels) > 300
