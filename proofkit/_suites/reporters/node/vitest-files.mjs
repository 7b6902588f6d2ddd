// A Vitest reporter. It chooses and orders the files, gives their workers vitest-tests.mjs, and reports what fails
// outside any test.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const { described, fileOf, start, wants, within } = createRequire(import.meta.url)("./reporter.cjs");
const pathOf = (specification) => specification.moduleId ?? specification[1];
const placeOf = (specification) =>
  `${(specification.project ?? specification[0]).config.name} ${pathOf(specification)}`;

function report(suite, file, name, outer = name) {
  const [error] = suite.result?.errors ?? [];
  if (error) start(file, name, { result: "failed", inSetup: true, ...described(error) });
  for (const inner of suite.tasks) if (inner.tasks) report(inner, file, within(outer, inner.name, file));
}

export default class {
  #reported = new Set();
  #hasProjects = false;

  onInit({ config, projects }) {
    this.#hasProjects = projects.length > 1;
    const Sequencer = config.sequence.sequencer;
    const isTheirs = !/^(Base|Random)Sequencer$/.test(Sequencer.name); // Vitest's own go by chance or by earlier runs
    config.sequence.sequencer = class extends Sequencer {
      async sort(files) {
        const wanted = files.filter((each) => wants(fileOf(pathOf(each))));
        return isTheirs ? super.sort(wanted) : wanted.sort((one, other) => (placeOf(one) < placeOf(other) ? -1 : 1));
      }
    };
    config.sequence.shuffle = false;
    for (const { config } of projects.filter((project) => !project.config.browser?.enabled)) {
      config.sequence.shuffle = false;
      config.setupFiles.unshift(fileURLToPath(new URL("vitest-tests.mjs", import.meta.url)));
      if (this.#hasProjects) config.env = { ...config.env, PROOFKIT_VITEST_PROJECTS: "several" };
    }
  }

  onTestModuleEnd({ task }) {
    this.onFinished([task]);
  }

  // These two until Vitest 3. A test that kills its thread's process leaves no time for the second.
  onCollected(files = []) {
    this.onFinished(files.filter((file) => file.result?.errors?.length));
  }

  onFinished(files = []) {
    for (const suite of files.filter(({ id }) => !this.#reported.has(id))) {
      const file = fileOf(suite.filepath);
      report(suite, file, file, within(file, this.#hasProjects && suite.projectName, file));
      this.#reported.add(suite.id);
    }
  }
}
