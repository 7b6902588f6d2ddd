const { span, write } = require("./write.cjs");

module.exports = class {
  printsToStdio() {
    return false;
  }

  onError(error) {
    write({ file: error.location?.file ?? "Playwright", names: [], result: "failed", failure: error.message });
  }

  onTestEnd(test, { status, errors, steps, startTime, duration, attachments }) {
    const [, project, , ...titles] = test.titlePath();
    const failedStep = steps.find((step) => step.error);
    write({
      file: test.location.file,
      names: [project, ...titles].filter(Boolean),
      result: status === "skipped" ? "skipped" : status === test.expectedStatus ? "passed" : "failed",
      failure: errors.map((error) => error.message ?? error.value).join("\n") || `It ${status}.`,
      inSetup: failedStep?.title === "Before Hooks",
      attachments: attachments.filter((each) => each.path && /^(image|video)\//.test(each.contentType)).map((each) => each.path),
      ...span(startTime.getTime(), duration),
    });
  }
};
