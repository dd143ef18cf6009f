#include <fmt/format.h>

#include <regex>

#include "godwit/config/parse.hpp"
#include "godwit/config/text.hpp"
#include "godwit/run/same_problem.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

const std::string clean = R"(model: drift
domain:
  cells: [10, 10, 4]
  boundary: reflect
time:
  steps: 10
particles:
  count: 4000000
)";

std::string with(const std::string& from, const std::string& to, std::string text = clean) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string utf16(const std::string& text) {
  std::string wide = "\xff\xfe";
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

}  // namespace

TEST_CASE("numbers are read as people mean them", "[serial]") {
  for (const char* text : {"4000000", "4e6", "4E+6", "4_000_000", "+4000000", "4000000.0", "0.4e7",
                           " 4000000 ", "04000000"}) {
    CHECK(parse_integer(text) == 4'000'000);
  }
  CHECK(parse_integer("9007199254740993") == 9'007'199'254'740'993);
  for (const char* text : {"", "1.5", "1e-1", "0x10", "4,000", "4 000", "_4", "4_", "1e30", ".nan",
                           "+-4", "four", "4e"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_integer(text));
  }
  CHECK(parse_real(".5") == 0.5);
  CHECK(parse_real("-1_0.2_5") == -10.25);
}

TEST_CASE("a config as people save it means the same as a clean one", "[serial]") {
  const Node expected = problem_from(clean).config;
  for (const std::string& text : {
           "\xef\xbb\xbf" + clean,
           with("\n", "\r\n"),
           with("\n", "  \n\n"),
           utf16(with("\n", "\r\n")),
           "---\n" + clean + "...\n",
           clean + "---\n",
           clean + "exchange:\n",
           with("4000000", "4e6"),
           with("4000000", "\"4_000_000\""),
           with("steps: 10", "steps: 010"),
           with("model: drift", "Model: DRIFT"),
           with("reflect", "[Reflect, reflect, 'reflect']"),
           with("[10, 10, 4]", "[&n 10, *n, 4]"),
           with("steps: 10", "<<: {steps: 3, dt: 1}\n  steps: 10"),
           to_yaml(expected),
       }) {
    CAPTURE(text);
    CHECK(first_difference(problem_from(text).config, expected) == std::nullopt);
  }
}

TEST_CASE("every shipped config means the same however it is saved", "[serial]") {
  int configs = 0;
  for (const auto& entry : fs::recursive_directory_iterator(GODWIT_CONFIGS)) {
    if (entry.is_directory()) continue;
    ++configs;
    const std::string text = read_config_file(entry.path());
    const auto replaced = [&](const char* pattern, const char* by) {
      return std::regex_replace(text, std::regex(pattern), by);
    };
    std::string upper = text;
    std::string little_endian = "\xff\xfe";
    std::string big_endian = "\xfe\xff";
    for (char& letter : upper) {
      little_endian += {letter, '\0'};
      big_endian += {'\0', letter};
      letter = static_cast<char>(std::toupper(letter));
    }
    for (const std::string& form :
         {upper, little_endian, big_endian, "\xef\xbb\xbf" + text, "# caf\xe9\n" + text,
          replaced("\n", "\r\n"), replaced("\n", "  \t\n\n"), replaced("\n$", ""),
          replaced(R"((: |\[|, )(-?\d[\d.e-]*))", "$1'$2'"),
          replaced(R"(domain:\n  (cells: .*))", "domain:\n  <<: &grid {$1}")}) {
      CAPTURE(form);
      CHECK(first_difference(problem_from(form).config, problem_from(text).config) == std::nullopt);
      CHECK(problem_from(form).expected.digest == problem_from(text).expected.digest);
    }
  }
  CHECK(configs >= 7);
}

TEST_CASE("a bad config gets a message with file, line, key and cause", "[serial]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {with("steps", "stpes"), "test.yaml:6: time.stpes: unknown key; did you mean 'steps'?"},
      {with("domain", "domian"), "test.yaml:2: domian: unknown key; did you mean 'domain'?"},
      {with("drift", "drfit"), "test.yaml:1: model: unknown name 'drfit'; did you mean 'drift'?"},
      {with("reflect", "reflecting"),
       ":4: domain.boundary: unknown name 'reflecting'; did you "
       "mean 'reflect'?"},
      {clean + "  Count: 5\n", ":9: particles.count: duplicate key, first given at test.yaml:8"},
      {with("  steps: 10\n", ""), ":5: time.steps: is required"},
      {with("steps: 10", "steps:"), ":6: time.steps: expected a whole number"},
      {with("steps: 10", "steps: -1"), ":6: time.steps: expected a whole number from 0"},
      {with("steps: 10", "steps: 2.5"), "but found '2.5'"},
      {with("steps: 10", "steps: [1]"), "but found a list of 1"},
      {with("steps: 10", "steps: 1\n  dt: .nan"), ":7: time.dt: expected a finite number"},
      {with("steps: 10", "steps: 1\n  dt: 1e999"), ":7: time.dt: expected a finite number"},
      {with("steps: 10", "steps: 1\n  dt: 0,5"), ":7: time.dt: expected a number"},
      {with("steps: 10", "steps: 1\n  dt: 0"), ":7: time.dt: expected a number above 0"},
      {with("[10, 10, 4]", "[10, 10]"), ":3: domain.cells: expected a list of three"},
      {with("[10, 10, 4]", "[10, 0, 4]"), ":3: domain.cells: expected a whole number from 1"},
      {with("[10, 10, 4]", "[1e8, 1e8, 1e8]"), ":3: domain.cells: there may be at most"},
      {with("boundary: reflect", "boundary: [reflect, [periodic, absorb], reflect]"),
       ":4: domain.boundary: only one end of y is periodic"},
      {with("boundary: reflect", "boundary: [[reflect], absorb, reflect]"),
       "[lower end, upper end]"},
      {with("boundary: reflect", "upper: [1, 0, 1]"), ":4: domain.upper: must be above"},
      {with("boundary: reflect", "lower: [1e15, 0, 0]"), ":4: domain.lower: is over 1e11 cells"},
      {with("time:\n  steps: 10", "time: 10"), ":5: time: expected a map"},
      {clean + "  list: []\n", ":9: particles.list: cannot be given with particles.count"},
      {clean + "  sigma: [1, 1, 1]\n", ":9: particles.sigma: has no effect"},
      {with("count: 4000000", "list: [{position: [1, 11, 1]}]"),
       ":8: particles.list[0].position: y = 11 is outside the domain"},
      {with("particles:\n  count: 4000000\n", ""), "particles: needs one of count, per_rank, list"},
      {clean + "flow: {speed: 2}\n", ":9: flow: is for another model"},
      {clean + "expect: {digest: 12}\n", ":9: expect.digest: expected 16 hexadecimal digits"},
      {clean + "---\nseed: 2\n", ":10: a second YAML document"},
      {with("[10, 10, 4]", "[10, 10, 4"), "not valid YAML"},
      {with("  steps", "\tsteps"), "test.yaml:6: "},
      {"", "test.yaml: the config is empty"},
      {",", "test.yaml"},
      {"model:drift", "'key: value'"},
      {"a: &loop [*loop]", ":1: an alias refers to the value that holds it"},
      {"a: " + std::string(100, '[') + std::string(100, ']'), "nested more than 32 deep"},
  };
  for (const auto& [text, part] : cases) {
    const std::string message = refusal(text);
    CAPTURE(text, message);
    CHECK(contains(message, part));
  }
  CHECK(contains(refusal(clean, {}, 401), ":3: domain.cells: there are more ranks (401) than"));
}

TEST_CASE("aliases cannot multiply a config past its limit", "[serial]") {
  std::string text = "a0: &a0 [0, 0, 0, 0]\n";
  for (int i = 1; i < 25; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  CHECK(contains(refusal(text), "more than 500000 values"));
}

TEST_CASE("overrides set, replace and remove keys", "[serial]") {
  CHECK(problem_from(clean, {"Time.Steps=3", "time.steps=1e2"}).steps == 100);
  CHECK(problem_from(clean, {"domain.cells=[1, 2, 3]"}).domain.box().upper == Int3{1, 2, 3});
  CHECK(problem_from(clean, {"domain.boundary=null"}).domain[0].boundary == Boundary::periodic);
  CHECK(problem_from(clean, {"output.dir=a=b"}).output.dir == "a=b");
  CHECK(problem_from(clean, {"exchange.gpu_aware=false"}).exchange.gpu_aware == GpuAware::off);
  CHECK(problem_from(clean, {"particles.list=[{position: [1, 1, 1]}]"}).model->particle_count() ==
        1);

  CHECK(
      contains(refusal(clean, {"time.stepz=3"}), "--set 'time.stepz=3': time.stepz: unknown key"));
  CHECK(contains(refusal(clean, {"tme.steps=3"}), "--set 'tme.steps=3': tme: unknown key"));
  CHECK(contains(refusal(clean, {"time.stepz=null"}), "time.stepz: unknown key"));
  CHECK(contains(refusal(clean, {"time.steps"}), "expected KEY=VALUE"));
  CHECK(contains(refusal(clean, {"time.steps="}), "expected KEY=VALUE"));
  CHECK(contains(refusal(clean, {"time..steps=1"}), "names joined by dots"));
  CHECK(contains(refusal(clean, {"domain.cells.x=1"}), "cells has no keys"));
  CHECK(contains(refusal(clean, {"domain.cells=[1,"}), "not valid YAML"));
}

TEST_CASE("an expected digest applies unless an override changed the problem", "[serial]") {
  const std::string text = clean + "expect: {digest: 00000000000000fF}\n";
  CHECK(problem_from(text).expected.digest == 255);
  CHECK(problem_from(text, {"output.dir=x", "exchange.gpu_aware=off", "seed=1", "time.steps=1e1"})
            .expected.digest == 255);
  const Problem changed = problem_from(text, {"seed=2"});
  CHECK_FALSE(changed.expected.digest);
  CHECK(changed.config.find("expect") == nullptr);
  CHECK(problem_from(text, {"seed=2", "expect.digest=0000000000000001"}).expected.digest == 1);
}

TEST_CASE("overrides that spell the file's problem in another way keep what it expects",
          "[serial]") {
  const std::string counted = with("count: 4000000", "per_rank: 2e6");
  const std::string listed = with("count: 4000000", "list: [{position: [1, 1, 1]}]");
  const std::string sized = with("boundary: reflect", "cell_size: [2, 2, 2]");
  const std::string boxed = clean + "  distribution: box\n  lower: [0, 0, 0]\n  upper: [1, 1, 1]\n";
  const std::string plasma =
      "model: plasma\ndomain: {cells: [8, 1, 1]}\ntime: {steps: 1, dt: 0.1}\n"
      "plasma: {species: {a: {}}}\n";
  const std::vector<std::tuple<std::string, std::string, bool>> cases{
      {clean, "particles.per_rank=2e6", true},
      {clean, "particles.per_rank=4e6", false},
      {clean, "particles={count: 4e6, distribution: Uniform}", true},
      {clean, "domain.cell_size=[1, 1, 1]", true},
      {clean, "domain.boundary=[reflect, reflect, reflect]", true},
      {clean, "domain.boundary=[[reflect, reflect], reflect, reflect]", true},
      {clean, "domain.boundary=[[reflect, absorb], reflect, reflect]", false},
      {clean, "domain.boundary=null", false},
      {clean, "drift={speed: 1.0}", true},
      {clean, "drift.velocity=[0, 0, 1]", false},
      {clean, "model=flow", false},
      {clean + "seed: 1\n", "seed=null", true},
      {clean + "seed: x\n", "seed=1", false},
      {clean + "drift: {sped: 1}\n", "drift={}", false},
      {counted, "output.dir=x", true},
      {counted, "particles.count=4e6", true},
      {counted, "particles.count=2e6", false},
      {sized, "domain.upper=[20, 20, 8]", true},
      {sized, "domain.cell_size=null", false},
      {boxed, "particles.distribution=box", true},
      {boxed, "particles.distribution=uniform", false},
      {listed, "particles.list=[{position: [1.0, 1, 1], velocity: [0, 0, 0]}]", true},
      {listed, "particles.list=[{position: [1, 1, 1]}, {position: [1, 1, 1]}]", false},
      {listed, "particles.list=[]", false},
      {plasma, "plasma.species.a.mass=1", true},
      {plasma, "plasma.species.b={}", false},
      {plasma, "plasma.species.a=null", false},
  };
  for (const auto& [text, assignment, kept] : cases) {
    CAPTURE(text, assignment);
    const Problem problem =
        problem_from(text + "expect: {digest: 00000000000000ff}\n", {assignment}, 2);
    CHECK(problem.expected.digest.has_value() == kept);
  }
}

TEST_CASE("a stored config may lack a key only if that key has its default", "[serial]") {
  const auto conflict = [](const std::string& text, const std::string& lines_to_remove) {
    const Node config = problem_from(text).config;
    const std::string stored = std::regex_replace(to_yaml(config), std::regex(lines_to_remove), "");
    REQUIRE(stored != to_yaml(config));
    return restart_conflict(config, parse_config(stored, "stored")).value_or("none");
  };
  CHECK(conflict(clean, "  speed: .*\n") == "none");
  CHECK(conflict(clean, "drift:\n(  .*\n)*") == "none");
  CHECK(conflict(clean + "drift: {speed: 1}\n", "drift:\n(  .*\n)*") == "none");
  CHECK(conflict(clean + "drift: {speed: 2}\n", "  speed: .*\n") ==
        "test.yaml:9: drift.speed: is '2.0', but not set there");
  CHECK(contains(conflict(clean + "drift: {speed: 2}\n", "drift:\n(  .*\n)*"), "drift: is"));
  CHECK(conflict(with("count: 4000000", "list: [{position: [1, 1, 1]}]"), ", velocity: [^}]*") ==
        "none");
  CHECK(contains(conflict("model: plasma\ndomain: {cells: [8, 1, 1]}\ntime: {steps: 1}\n"
                          "plasma: {species: {a: {}, b: {}}}\n",
                          "    b:\n(      .*\n)*"),
                 "plasma.species.b: is"));
}

}  // namespace godwit::test
