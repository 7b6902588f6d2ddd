"""express-fileupload passes on an error in writing its temporary file, where it used to call half a file stored."""

from ._side import file_limit

FAILS = "file"
PINS = "npm", "express-fileupload@1.1.6", "express-fileupload@1.1.8", "express@4.21.2"
FILES = {
    "app.js": """
        const express = require("express"), fileUpload = require("express-fileupload"), { DATA } = process.env;
        express()
          .use(fileUpload({ useTempFiles: true, tempFileDir: `${DATA}/incoming`, createParentPath: true }))
          .use("/files", express.static(`${DATA}/files`))
          .post("/upload", (request, response, next) => {
            const { file } = request.files;
            file.mv(`${DATA}/files/${file.name}`, (error) => (error ? next(error) : response.send("stored")));
          })
          .get("/", (request, response) => response.send("up"))
          .use((error, request, response, next) => response.status(500).send("failed"))
          .listen(process.env.PORT, "127.0.0.1");
    """
}
BROKEN, FIXED = "stored", "failed"


def happy_path(run):
    """A file is uploaded and downloaded."""
    app = run.server("app", "node app.js", env={"DATA": "{scratch}"})
    run.check("stored", app.post("/upload", files={"file": ("a.txt", "x" * 20000)}, timeout=5).status, equals=200)
    run.check("size", len(app.get("/files/a.txt", timeout=5).text), equals=20000)


def confirm(side):
    app = side.serve(f"{file_limit(1000)} node app.js")
    body = f'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n{"x" * 20000}\r\n--b--\r\n'
    return app.ask("POST /upload", body, {"Content-Type": "multipart/form-data; boundary=b"})
