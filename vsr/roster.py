"""Every model by name. Reading it imports none of them."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["engine", "resampler", "network", "classical"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    home: str
    """Its class, as `pkgutil.resolve_name` takes it."""
    paper: str
    kernel: Literal["learned", "kernelgan"] = "learned"
    most_steps: int | None = None
    """For a network that decides for itself when to stop."""


def _network(home: str, paper: str) -> Entry:
    return Entry("network", f"vsr.networks.{home}", paper)


def _classical(home: str, paper: str) -> Entry:
    return Entry("classical", f"vsr.classical.{home}", paper)


def _slvsr(name: str) -> Entry:
    return Entry("network", f"vsr.networks.slvsr:{name}", "Fan et al., 2022", "kernelgan", 12_000)


ROSTER: dict[str, Entry] = {
    "cascade": Entry("engine", "vsr.models.cascade:Cascade", "upreel's own"),
    "lanczos": Entry("resampler", "vsr.models.lanczos:Lanczos", "Duchon, 1979"),
    "slvsr": _slvsr("Slvsr"),
    "slvsr-frvsr": _slvsr("RecurrentSlvsr"),
    "zssr": _network("zssr:Zssr", "Shocher et al., 2018"),
    "deep-de": _network("deep_de:DeepDe", "Liao et al., 2015"),
    "vsrnet": _network("vsrnet:VsrNet", "Kappeler et al., 2016"),
    "vespcn": _network("vespcn:Vespcn", "Caballero et al., 2017"),
    "sttn": _network("sttn:Sttn", "Kim et al., 2018"),
    "toflow": _network("toflow:ToFlow", "Xue et al., 2019"),
    "mmcnn": _network("mmcnn:Mmcnn", "Wang et al., 2019"),
    "sosr": _network("sosr:SoSr", "Zhang et al., 2019"),
    "tosr": _network("tosr:ToSr", "Zhang et al., 2019"),
    "memc-net": _network("memc_net:MemcNet", "Bao et al., 2019"),
    "multiboot-vsr": _network("multiboot_vsr:MultiBootVsr", "Kalarot and Porikli, 2019"),
    "sof-vsr": _network("sof_vsr:SofVsr", "Wang et al., 2020"),
    "ddan": _network("ddan:Ddan", "Li et al., 2020"),
    "drvsr": _network("drvsr:Drvsr", "Tao et al., 2017"),
    "tann": _network("tann:Tann", "Liu et al., 2017"),
    "frvsr": _network("frvsr:Frvsr", "Sajjadi et al., 2018"),
    "str-resnet": _network("str_resnet:StrResNet", "Yang et al., 2018"),
    "rrcn": _network("rrcn:Rrcn", "Li et al., 2019"),
    "rbpn": _network("rbpn:Rbpn", "Haris et al., 2019"),
    "baker-kanade": _classical("baker_kanade:BakerKanade", "Baker and Kanade, 1999"),
    "zhao-sawhney": _classical("zhao_sawhney:ZhaoSawhney", "Zhao and Sawhney, 2002"),
    "mitzel": _classical("mitzel:Mitzel", "Mitzel et al., 2009"),
    "keller": _classical("keller:Keller", "Keller et al., 2011"),
    "su": _classical("su:Su", "Su et al., 2012"),
    "liu-sun": _classical("liu_sun:LiuSun", "Liu and Sun, 2014"),
    "ma": _classical("ma:Ma", "Ma et al., 2015"),
}
