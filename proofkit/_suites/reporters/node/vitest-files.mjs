// A Vitest reporter. It chooses and orders the files, gives their workers vitest-tests.mjs, and reports what fails
// outside any test.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const { described, fileOf, start, wants, within } = createRequire(import.meta.url)("./reporter.cjs");
const pathOf = (specification) => specification.moduleId ?? specification[1];

function report(suite, file, name) {
  const [error] = suite.result?.errors ?? [];
  if (error) start(file, name, { result: "failed", inSetup: true, ...described(error) });
  for (const inner of suite.tasks) if (inner.tasks) report(inner, file, within(name, inner.name, file));
}

export default class {
  #reported = new Set();

  onInit({ config, projects }) {
    const Sequencer = config.sequence.sequencer;
    const isTheirs = !/^(Base|Random)Sequencer$/.test(Sequencer.name); // Vitest's own go by chance or by earlier runs
    config.sequence.sequencer = class extends Sequencer {
      async sort(files) {
        const wanted = files.filter((each) => wants(fileOf(pathOf(each))));
        return isTheirs ? super.sort(wanted) : wanted.sort((one, other) => (pathOf(one) < pathOf(other) ? -1 : 1));
      }
    };
    config.sequence.shuffle = false;
    for (const { config } of projects.filter((project) => !project.config.browser?.enabled)) {
      config.sequence.shuffle = false;
      config.setupFiles.unshift(fileURLToPath(new URL("vitest-tests.mjs", import.meta.url)));
      if (projects.length > 1) config.env = { ...config.env, PROOFKIT_VITEST_PROJECTS: "several" };
    }
  }

  onTestModuleEnd({ task }) {
    this.onFinished([task]);
  }

  // Until Vitest 3.
  onFinished(files = []) {
    for (const { id, filepath, result, tasks } of files) {
      if (!this.#reported.has(id)) report({ result, tasks }, fileOf(filepath), fileOf(filepath));
      this.#reported.add(id);
    }
  }
}
