"""`godwit compare` on files that other programs might write."""
import h5py
import numpy as np
import pytest

COUNT = 40
VALUES = np.arange(COUNT) / 8
SPECIES = "data/3/particles/e"
MESH = "data/3/meshes/E"


def write(file):
    """An iteration with every attribute that the standard asks for."""
    file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", particlesPath="particles/",
                      meshesPath="meshes/")
    file[f"{SPECIES}/id"] = np.arange(COUNT, dtype="u8")
    file[f"{SPECIES}/position/x"] = VALUES
    file[f"{SPECIES}/position"].attrs.update(unitDimension=[1.0, 0, 0, 0, 0, 0, 0], timeOffset=0.0,
                                             macroWeighted=0, weightingPower=0.0)
    file.create_group(f"{SPECIES}/mass").attrs.update(value=2.0, shape=[COUNT])
    file[SPECIES].attrs["speciesType"] = "electron"
    file[f"{MESH}/x"] = VALUES.reshape(5, 8)
    file[f"{MESH}/x"].attrs.update(position=[0.0, 0.5], unitSI=1.0)
    file[MESH].attrs.update(
        geometry="cartesian", dataOrder="C", axisLabels=np.array([b"y", b"x"]), gridUnitSI=1.0,
        gridSpacing=[1.0, 2.0], gridGlobalOffset=[0.0, 4.0], timeOffset=0.25,
        unitDimension=[1.0, 1, -3, -1, 0, 0, 0])
    file["data/3"].attrs.update(time=1.5, dt=0.5, timeUnitSI=1.0)


def attributes(path, **values):
    """A change that sets attributes, or removes those given as None."""
    def change(file):
        for name, value in values.items():
            if value is None:
                del file[path].attrs[name]
            else:
                file[path].attrs[name] = value
    return change


def dataset(path, values, **attrs):
    """A change that replaces a dataset, or removes it if `values` is None."""
    def change(file):
        file.pop(path, None)
        if values is not None:
            file.create_dataset(path, data=values).attrs.update(attrs)
    return change


@pytest.fixture
def compare(godwit):
    """Compares two files after changes to each. Returns the findings that are differences."""
    def run(changes_a, changes_b, *options, same=False, ranks=1):
        for name, changes in (("a.h5", changes_a), ("b.h5", changes_b)):
            with h5py.File(godwit.folder / name, "w") as file:
                write(file)
                for change in changes:
                    change(file)
        lines = godwit("compare", "a.h5", "b.h5", *options, ranks=ranks,
                       status=0 if same else 1).stdout.splitlines()
        assert lines[-1] == ("SAME" if same else "DIFFERENT")
        return [" ".join(line.split()[:-1]) for line in lines if line.endswith("DIFFERS")]
    return run


def test_every_attribute_that_gives_values_their_meaning_is_compared(compare):
    assert compare([], [
        attributes("data/3", time=2.0, dt=0.25), attributes(SPECIES, speciesType="proton"),
        attributes(f"{SPECIES}/position", timeOffset=0.5, macroWeighted=1, weightingPower=1.0,
                   unitDimension=None),
        attributes(MESH, geometry="thetaMode", geometryParameters="m=3;imag=+", dataOrder="F",
                   axisLabels=["y", "z"], gridSpacing=[1.0, 3.0], gridGlobalOffset=[0.0, 5.0],
                   timeOffset=None, unitDimension=[0.0, 1, -2, -1, 0, 0, 0]),
        attributes(f"{MESH}/x", position=[0.5, 0.5])], ranks=3) == [
        "dt 0.5 and 0.25",
        "time 1.5 and 2",
        "particles/e:speciesType electron and proton",
        "particles/e/position:macroWeighted 0 and 1",
        "particles/e/position:timeOffset 0 and 0.5",
        "particles/e/position:unitDimension [1, 0, 0, 0, 0, 0, 0] and missing",
        "particles/e/position:weightingPower 0 and 1",
        "meshes/E:axisLabels [y, x] and [y, z]",
        "meshes/E:dataOrder C and F",
        "meshes/E:geometry cartesian and thetaMode",
        "meshes/E:geometryParameters missing and m=3;imag=+",
        "meshes/E:gridGlobalOffset [0, 4] and [0, 5]",
        "meshes/E:gridSpacing [1, 2] and [1, 3]",
        "meshes/E:timeOffset 0.25 and 0",
        "meshes/E:unitDimension [1, 1, -3, -1, 0, 0, 0] and [0, 1, -2, -1, 0, 0, 0]",
        "meshes/E/x:position [0, 0.5] and [0.5, 0.5]"]


def test_other_units_for_the_same_numbers_are_a_difference(compare):
    assert compare([], [attributes("data/3", timeUnitSI=2.0), attributes(MESH, gridUnitSI=[1, 2.0]),
                        attributes(f"{MESH}/x", unitSI=2.0)]) == [
        "dt 0.5 and 1", "time 1.5 and 3", "meshes/E:gridGlobalOffset [0, 4] and [0, 8]",
        "meshes/E:gridSpacing [1, 2] and [1, 4]", "meshes/E:timeOffset 0.25 and 0.5",
        "meshes/E 4.875e+00 (5.000e-01 relative) at cell [7, 4]"]


def test_the_same_contents_written_another_way_are_the_same(compare):
    compare([], [
        attributes("/", openPMD="2.0.0", software="another", date="2020-01-01 00:00:00 +0000"),
        attributes("data/3", time=3, dt=1.0, timeUnitSI=0.5),
        attributes(MESH, gridUnitSI=[0.5, 2], gridSpacing=[2, 1], gridGlobalOffset=[0, 2],
                   timeOffset=0.5, axisLabels=["y", "x"], dataOrder=None, comment="a field",
                   gridUnitDimension=[1.0, 0, 0, 0, 0, 0, 0] * 2),
        dataset(f"{SPECIES}/id", np.arange(COUNT, dtype="f8")[::-1]),
        dataset(f"{SPECIES}/position/x", np.arange(COUNT, dtype="i8")[::-1], unitSI=1 / 8),
        attributes(f"{SPECIES}/mass", shape=[1]),
        lambda file: file.move("data/3", "data/0012")], same=True, ranks=3)


def test_the_tolerance_covers_times_and_lengths_but_no_dimension(compare):
    near = [attributes("data/3", time=1.5 + 1e-9, dt=0.25),
            attributes(MESH, gridSpacing=[1, 2 + 1e-9])]
    compare([], near, "--rtol", "1e-8", same=True)
    assert len(compare([], near, "--rtol", "1e-11")) == 2
    assert len(compare([], [attributes(MESH, unitDimension=[1.0, 1, -2, -1, 0, 0, 0]),
                            attributes("data/3", time=np.inf)], "--rtol", "0.9")) == 2


@pytest.mark.parametrize("dtype, base", [("u8", 2**63), ("u8", 2**64 - 2), (">i8", -2**63),
                                         ("i8", 2**53), (np.longdouble, 2**60)])
@pytest.mark.parametrize("with_ids", [True, False])
def test_values_with_more_digits_than_a_double_are_compared_exactly(compare, dtype, base, with_ids):
    values = np.array([base] * COUNT, dtype)
    others = values.copy()
    others[33] += np.array(1, dtype)

    def records(numbers):
        return [dataset(f"{SPECIES}/label", numbers, unitSI=0.5),
                dataset(f"{MESH}/x", numbers.reshape(5, 8)),
                attributes(f"{SPECIES}/mass", value=numbers[33:34]),
                *([] if with_ids else [dataset(f"{SPECIES}/id", None)])]
    found = [line.split() for line in compare(records(values), records(others), ranks=2)]
    by = "id" if with_ids else "index"
    assert [(words[0], words[1], " ".join(words[5:])) for words in found] == [
        ("particles/e/label", "5.000e-01", f"{by} 33"),
        ("particles/e/mass", "1.000e+00", f"{by} 0"), ("meshes/E", "1.000e+00", "cell [1, 4]")]


def test_particles_without_ids_are_matched_by_their_place(compare):
    no_ids = [dataset(f"{SPECIES}/id", None), attributes(f"{SPECIES}/mass", shape=[1])]
    compare(no_ids, no_ids, same=True, ranks=3)
    assert compare(no_ids, []) == ["particles/e/id only in b.h5"]
    for values, finding in (
            (VALUES[:-1], "particles/e 40 and 39 particles"),
            (VALUES[:0], "particles/e 40 and 0 particles"),
            (VALUES[::-1], "particles/e/position 4.875e+00 (1.000e+00 relative) at index 0")):
        assert compare(no_ids, [*no_ids, dataset(f"{SPECIES}/position/x", values)],
                       ranks=3) == [finding]


def test_doubled_and_lone_ids_are_named_in_either_file(compare):
    def ids(index, value):
        return dataset(f"{SPECIES}/id", [value if k == index else k for k in range(COUNT)])
    same_values = dataset(f"{SPECIES}/position/x", np.ones(COUNT))
    assert compare([same_values, ids(30, 4)], [same_values, ids(9, 7)], ranks=3) == [
        "particles/e/id id 4 is doubled in a.h5",
        "particles/e/id 1 only in a.h5, the first with id 9",
        "particles/e/id id 7 is doubled in b.h5",
        "particles/e/id 1 only in b.h5, the first with id 30"]


def test_linked_and_chunked_records_are_read_and_a_derived_one_may_be_missing(compare, godwit):
    with h5py.File(godwit.folder / "linked.h5", "w") as file:
        file["x"] = VALUES

    def link(file):
        del file[f"{SPECIES}/position/x"]
        file[f"{SPECIES}/position/x"] = h5py.ExternalLink("linked.h5", "x")

    def chunk(file):
        file.create_dataset("data/3/meshes/B", data=VALUES.reshape(2, 5, 4), chunks=(2, 2, 3),
                            compression="gzip")
    compare([dataset("data/3/meshes/B", VALUES.reshape(2, 5, 4))],
            [link, chunk, dataset(f"{SPECIES}/charge", VALUES, godwitDerived=1),
             dataset("data/3/meshes/rho", VALUES, godwitDerived=1)], same=True, ranks=3)


def test_a_staggered_component_is_located_in_its_own_shape(compare):
    other = dataset(f"{MESH}/y", np.zeros((6, 7)))
    changed = dataset(f"{MESH}/x", np.where(VALUES == 4, 5, VALUES).reshape(5, 8), position=[0, .5])
    assert compare([other], [other, changed], ranks=2)[0].endswith("at cell [0, 4]")


def test_every_iteration_is_compared(compare):
    def copy(step):
        return lambda file: file.copy("data/3", f"data/{step}")
    compare([copy(10)], [copy(10)], same=True, ranks=2)
    assert compare([copy(10), copy(11)],
                   [copy(10), copy(2), attributes("data/10/particles/e/mass", value=4.0)]) == [
        "iteration 10: particles/e/mass 2.000e+00 (5.000e-01 relative) at id 0",
        "iteration 11 only in a.h5", "iteration 2 only in b.h5"]
    assert compare([], [copy(10)]) == ["iteration 10 only in b.h5"]


def test_a_species_without_a_group_is_compared_with_the_only_other(compare):
    ungroup = [attributes("/", openPMD="2.0.0", particlesPath="particles/e/./")]
    compare(ungroup, [], same=True)
    assert compare([], [*ungroup, attributes(SPECIES, speciesType="muon")]) == [
        "particles/e:speciesType electron and muon"]


@pytest.mark.parametrize("change, part", [
    (attributes("/", particlesPath=None, meshesPath=None), "no particles and no meshes to compare"),
    (attributes("/", openPMD="3.0.0"), "reads 1.x and 2.x"),
    (lambda file: file.copy("data/3", "data/03"), "is used twice"),
    (dataset("data/3", None), "it has no iterations"),
    (dataset(f"{SPECIES}/position/x", VALUES[:1]), "position/x has 1 values, but there are 40"),
    (attributes(f"{SPECIES}/mass", value=[1.0, 2.0]), "mass: it is a constant with more than one"),
    (attributes(MESH, gridUnitSI=[1.0] * 3), "gridUnitSI has 3 factors for 2 values")])
def test_files_that_cannot_be_compared_get_no_verdict(godwit, change, part):
    with h5py.File(godwit.folder / "a.h5", "w") as file:
        write(file)
        change(file)
    assert part in godwit.error("compare", "a.h5", "a.h5")
