import sys
import tracemalloc
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from scripting import tool

sys.path.insert(0, str(ROOT / "scripts"))
from tools.cli import InputError  # noqa: E402
from tools.plot import diagnostics, picture, snapshot, tracks, traffic  # noqa: E402
from tools.plot.scales import scales_of  # noqa: E402
from tools.plot.scene import read_scene  # noqa: E402
from tools.plot.units import Units  # noqa: E402
from tools.plot.view import choose_view  # noqa: E402


def run(godwit, cells, **settings):
    godwit.run("vortex.yaml", settings={
        "domain.cells": cells, "domain.lower": [-1, 0, 2], "domain.upper": [1, 1, 3],
        "particles.count": 2000, "time.steps": 4, "time.dt": 1e-4, "flow.field": "abc",
        "output.snapshot_every": 2, **settings})
    return godwit.folder / "out/snapshots/step_000004.h5"


def scene_of(path, along=None, at=None, depth=None, phases=None):
    with snapshot.open_snapshot(path) as opened:
        view = choose_view(opened, along, at, depth, phases)
    scene = read_scene(path, view, [])
    return scene, {panel.title: next(iter(panel.values.values())) for panel in scene.panels}


def test_a_cut_of_a_3d_run_holds_the_files_values(godwit, monkeypatch):
    path = run(godwit, [8, 4, 5])
    monkeypatch.setattr(snapshot, "CHUNK", 300)
    scene, images = scene_of(path, "y", at=0.6, depth=0.5, phases=[("z", "vx")])
    with h5py.File(path) as file:
        x, y, z = (file[f"data/4/particles/particles/position/{c}"][:] for c in "xyz")
        vx = file["data/4/particles/particles/velocity/x"][:]
        speed = np.sqrt(sum(file[f"data/4/meshes/velocity/{c}"][:, 2, :] ** 2 for c in "xyz"))
    slab = (0.25 <= y) & (y < 0.75)
    counts = np.histogram2d(z[slab], x[slab], (5, 8), ((2, 3), (-1, 1)))[0]
    assert np.array_equal(images["particles in a cell"], counts / 2)
    counts = np.histogram2d(vx[slab], z[slab], scene.panels[1].edges[::-1])[0]
    assert np.array_equal(images["particles in phase space"], counts) and counts.sum() == slab.sum()
    assert np.allclose(images["|velocity|"], speed)
    lower, upper = scene.blocks
    assert len(lower) == 2 and np.prod(upper - lower, axis=1).sum() == pytest.approx(2)

    tool("plot", "out", "--animate", "--records", "particles,velocity/x", cwd=godwit.folder)
    assert Image.open(godwit.folder / "out/plots/animation.gif").n_frames == 3
    assert "the nearest is 4" in tool("plot", "out", "--step", 9, cwd=godwit.folder, status=2)
    path.write_bytes(path.read_bytes()[:1000])
    assert "step_000004.h5 cannot be read" in tool("plot", "out", cwd=godwit.folder, status=2)


def test_a_1d_run_of_two_species_has_densities_and_phase_spaces(godwit):
    path = run(godwit, [1, 1030, 1], **{"output.id_stride": 2})
    with h5py.File(path, "r+") as file:
        file.copy("data/4/particles/particles", "data/4/particles/$ion{$")
        file["data/4/particles/$ion{$"].move("velocity", "proper_velocity")
        count = 2 * len(file["data/4/particles/particles/id"])  # Each stands for two.
    assert count == pytest.approx(2000, rel=0.1)
    _, images = scene_of(path)
    widths = np.array([3] * 343 + [1])
    for name in ("particles", "$ion{$"):
        assert (images[f"{name} in a cell"] * widths).sum() == pytest.approx(count)
        assert (images[f"{name} in phase space"] * widths).sum() == pytest.approx(count)
    assert "step_000004.svg" in tool("plot", "out", "--format", "svg", cwd=godwit.folder)
    texts = ElementTree.parse(godwit.folder / "out/plots/step_000004.svg").getroot().itertext()
    assert {"$ion{$ in phase space", "y (code units)"} <= set(texts)


def test_a_large_2d_snapshot_is_read_in_pieces(godwit, monkeypatch):
    path = run(godwit, [8, 1, 5], **{"particles.count": 200_000, "output.snapshot_every": 4})
    monkeypatch.setattr(snapshot, "CHUNK", 2000)
    tracemalloc.start()
    _, images = scene_of(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    density = images["particles in a cell"]
    assert density.shape == (5, 8) and density.sum() == 200_000
    assert images["particles in phase space"].sum() == 200_000
    assert peak < 8 * 200_000


def test_a_vacuum_has_no_blocks_and_may_have_nothing_to_draw(godwit):
    vacuum = {"domain.cells": [4, 4, 1], "plasma.species": "{}", "time.steps": 1,
              "output.snapshot_every": 1}
    godwit.run("thermal-plasma.yaml", settings=vacuum)
    scene, images = scene_of(godwit.folder / "out/snapshots/step_000001.h5")
    assert "block" not in scene.title and "|E|" in images
    godwit.run("thermal-plasma.yaml", settings={**vacuum, "output.mesh_records": []})
    assert "no particles and no fields" in tool("plot", "out", cwd=godwit.folder, status=2)


def test_units_ranges_flat_panels_tracks_and_traffic(godwit):
    godwit.run("thermal-plasma.yaml", ranks=3, settings={
        "domain.cells": [6, 9, 1], "time.steps": 20, "output.snapshot_every": 20,
        "plasma.magnetic_field": [0, 0, 2], "plasma.species.electrons.drift": [0.8, 0, 0],
        "output.track": list(range(0, 400, 10)), "output.traffic": True})
    out = godwit.folder / "out"
    with snapshot.open_snapshot(out / "snapshots/step_000000.h5") as opened:
        view = choose_view(opened, None, None, None)

    def draw(step, records, ranges):
        scene = read_scene(out / f"snapshots/step_{step:06}.h5", view, records)
        request = picture.Request(view, records, ranges)
        figure = picture.draw(scene, scales_of([scene], ranges), request)
        return figure, {axes.get_title(): axes for axes in figure.axes}

    figure, panels = draw(0, [], {})
    assert "|B|" not in panels and "|B| = 2" in figure.texts[1].get_text()
    phase = panels["electrons in phase space"]
    assert (phase.get_xlabel(), phase.get_ylabel()) == ("y (c/ω)", "proper_velocity/y (c)")
    assert "B/z" in draw(0, ["B/z", "electrons"], {})[1]
    _, panels = draw(20, ["E/x", "B"], {"": (0, 3), "E/x": (-1e-3, 5e-3)})
    assert [axes.collections[0].get_clim() for axes in panels.values()] == [(-1e-3, 5e-3), (0, 3)]
    with pytest.raises(InputError, match="no panel shows 'E/x'"):
        draw(20, ["E"], {"E/x": (0, 1)})

    rows = godwit.diagnostics(name="tracks.csv")
    paths = tracks.read_tracks(out / "tracks.csv")
    lines = tracks.draw_tracks(paths, view.axes[:2], Units("plasma")).axes[0].lines[::2]
    assert len(lines) == 40 and any(np.isnan(line.get_xdata()).any() for line in lines)
    for line in lines:
        x = line.get_xdata()
        assert list(x[~np.isnan(x)]) == [float(row["position_x"]) for row in rows
                                         if row["id"] == line.get_label()]
        assert np.nanmax(np.abs(np.diff(x))) < view.axes[0].cell_size

    matrices, _ = traffic.read_traffic(out / "traffic.csv", 3)
    assert {(kind, *map(int, at)): matrix[at] for kind, matrix in matrices.items()
            for at in zip(*matrix.nonzero())} == {
        (row["kind"], int(row["from"]), int(row["to"])): int(row["bytes"])
        for row in godwit.diagnostics(name="traffic.csv") if row["bytes"] != "0"}
    assert traffic.read_traffic(out / "traffic.csv", 1000)[0]["halo"][0, 0] == sum(
        matrices["halo"].flat)

    tool("plot", "out", "--format", "pdf", "--records", "E", "--range", "-1,1", cwd=godwit.folder)
    for name in ("step_000020", "diagnostics", "tracks", "traffic"):
        assert b"/FontFile2" in (out / f"plots/{name}.pdf").read_bytes()  # a TrueType font


def test_diagnostics_alone(tmp_path):
    assert "not a run's output folder" in tool("plot", ".", cwd=tmp_path, status=2)
    rows = "".join(f"{i},{i / 10},{np.exp(i / 5000) * (i > 0)},{i}\n" for i in range(50_002))
    (tmp_path / "diagnostics.csv").write_text(f"step,time,electric_energy,absorbed\n{rows}50002,5")
    columns = diagnostics.read_columns(tmp_path / "diagnostics.csv")
    assert list(columns["step"]) == [*range(0, 50_002, 4), 50_001]
    figure = diagnostics.draw_diagnostics({**columns, "particles": 0 * columns["time"] + 7},
                                          Units("md"))
    assert [(a.get_yscale(), a.get_ylabel()) for a in figure.axes] == [("log", "ε"), ("linear", "")]
    assert "particles = 7" in figure.texts[0].get_text()
    (tmp_path / "caf\udce9").symlink_to(".")  # a name in Latin-1
    assert "no snapshots" in tool("plot", "caf\udce9", cwd=tmp_path,
                                  env={"PYTHONIOENCODING": "utf-8:strict"})
    assert Image.open(tmp_path / "plots/diagnostics.png").width > 500


def test_a_missing_package_is_named(tmp_path):
    printed = tool("plot", ".", cwd=tmp_path, status=2, python=(sys.executable, "-S"),
                   env={"PYTHONPATH": ""})
    assert "install python3-h5py" in printed
