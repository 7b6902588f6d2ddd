import { span, write } from "./write.cjs";

const told = ({ name, message, diff }) => [`${name ?? "Error"}: ${message}`, diff].filter(Boolean).join("\n");

function report(task, file, names) {
  const { errors = [], hooks = {}, state, startTime, duration } = task.result ?? {};
  if (task.tasks) {
    if (errors.length) write({ file, names, result: "failed", failure: told(errors[0]), inSetup: true });
    for (const inner of task.tasks) report(inner, file, [...names, inner.name]);
    return;
  }
  write({
    file,
    names,
    // A test that passed on a retry keeps the errors of its earlier attempts.
    result: errors.length ? "failed" : state === "pass" ? "passed" : "skipped",
    failure: errors.length ? told(errors[0]) : undefined,
    inSetup: Object.values(hooks).some((hook) => hook !== "pass"),
    ...span(startTime, duration),
  });
}

export default class {
  #done = false;

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  // Until Vitest 3.
  onFinished(files = []) {
    if (!this.#done) for (const file of files) report(file, file.filepath, []);
    this.#done = true;
  }
}
