from gbm_pipeline.config.data import Data
from gbm_pipeline.sources.folder import SourceFolder


def test_filings_without_securities_are_switched_off(source_copy):
    (source_copy / "securities.csv").unlink()
    folder = SourceFolder(source_copy, Data())
    profile = folder.profile()
    assert "filings" not in profile.provides and "securities.csv" in profile.notes[-1] and not len(folder.facts())
