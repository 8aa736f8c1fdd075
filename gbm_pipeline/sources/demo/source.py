"""The synthetic market as a source, written out as a source folder the first time it is read."""

from dataclasses import replace
from functools import cached_property

from gbm_pipeline.common import months
from gbm_pipeline.common.code_versions import code_version
from gbm_pipeline.config import Settings
from gbm_pipeline.config.stored import chosen
from gbm_pipeline.sources.demo.writer import write_demo
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.profile import Profile


class DemoSource(Source):
    def __init__(self, settings: Settings) -> None:
        self._version = digest_of(
            [settings.demo.model_dump(), settings.data.exchange, code_version(write_demo.__module__)]
        )
        super().__init__(settings, settings.data_dir / "demo" / self._version)
        self.identity = f"demo {chosen(settings.demo)}"

    @cached_property
    def folder(self) -> SourceFolder:
        if not self.path.exists():
            write_demo(self.settings.demo, self.path, self.settings.data.exchange)
        return super().folder

    def signature(self, *parts: str) -> list[str]:
        return [self._version]

    @cached_property
    def profile(self) -> Profile:
        if kept := self.kept_profile():
            return kept
        demo = self.settings.demo
        macro = [f"macro:{series}" for series in ("BAA10Y", "DGS3MO", "T10Y2Y", "VIXCLS")]
        provides = ["filings", "high and low", *macro, "sectors", "splits", "volume"]
        return Profile(months.shift(demo.end, 1 - demo.months), demo.end, provides, synthetic=True)

    def keep_profile(self) -> None:
        if not self.profile.quotes:
            quotes, doubts = self.folder.quotes()
            self.profile = replace(self.profile, quotes=quotes, doubts=doubts)
        super().keep_profile()
