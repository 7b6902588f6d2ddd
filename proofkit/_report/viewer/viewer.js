"use strict";

const SPEEDS = [1, 2, 4, 0.5];
const DRIFT = 0.1; // seconds by which a recording may differ from the clock before it is moved

/** Plays the recordings of one figure as one. The longest is the clock, and a shorter one waits on its last frame. */
class Player {
  constructor(figure) {
    this.figure = figure;
    this.seconds = Number(figure.dataset.seconds);
    this.videos = [...figure.querySelectorAll("video")];
    this.scrubber = figure.querySelector(".axis input");
    this.button = figure.querySelector(".play");
    this.logs = [...figure.querySelectorAll(".log ol")].map((list) => new Log(list));
    this.time = 0;
    this.playing = false;

    figure.querySelector(".timeline").hidden = false;
    this.videos.forEach((video) => this.adopt(video));
    this.button.addEventListener("click", () => this.toggle());
    figure.querySelector(".speed").addEventListener("click", ({ target }) => this.changeSpeed(target));
    figure.addEventListener("click", (event) => this.clicked(event));
    this.scrubber.addEventListener("input", () => this.seek(this.scrubber.valueAsNumber));
    this.scrubber.addEventListener("keydown", (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      this.toggle();
    });
    this.show();
  }

  adopt(video) {
    const failed = () => {
      video.nextElementSibling.hidden = false;
      this.videos = this.videos.filter((other) => other !== video);
    };
    video.controls = false;
    video.addEventListener("click", () => this.toggle());
    video.addEventListener("timeupdate", () => this.follow());
    // A busy Chromium can skip the frame that a paused video was moved to, and keep the old one. Asking brings it up.
    video.addEventListener("seeked", () => video.requestVideoFrameCallback?.(() => {}));
    video.addEventListener("error", failed);
    if (video.error) failed();
  }

  clicked({ target, clientX }) {
    const event = target.closest("[data-at]");
    if (event) {
      this.seek(Number(event.dataset.at), event);
    } else if (target.matches(".track")) {
      const { left, width } = target.getBoundingClientRect();
      this.seek((this.seconds * (clientX - left)) / width);
    }
  }

  toggle() {
    if (!this.playing && this.time >= this.seconds) this.seek(0);
    this.playing = !this.playing && this.videos.length > 0;
    this.align(0);
    this.show();
    cancelAnimationFrame(this.frame);
    this.animate();
  }

  changeSpeed(button) {
    const speed = SPEEDS[(SPEEDS.indexOf(parseFloat(button.textContent)) + 1) % SPEEDS.length];
    button.textContent = `${speed}×`;
    this.videos.forEach((video) => (video.playbackRate = speed));
  }

  seek(time, chosen) {
    this.time = Math.min(Math.max(time, 0), this.seconds);
    this.align(0);
    this.show(chosen);
  }

  animate() {
    this.follow();
    if (this.playing) this.frame = requestAnimationFrame(() => this.animate());
  }

  follow() {
    if (!this.playing) return;
    const [clock] = [...this.videos].sort((one, other) => other.duration - one.duration);
    this.playing = Boolean(clock) && !clock.ended;
    this.time = this.playing ? Math.min(clock.currentTime, this.seconds) : this.seconds;
    if (!this.videos.some((video) => video.seeking)) this.align(DRIFT * (clock?.playbackRate ?? 1), clock);
    this.show();
  }

  align(tolerance, clock) {
    for (const video of this.videos.filter((video) => video !== clock)) {
      const over = this.time >= video.duration;
      const time = over ? video.duration : this.time;
      if (Math.abs(video.currentTime - time) > tolerance) video.currentTime = time;
      // play() would rewind a video that has ended. It rejects when a pause overtakes it, which is no error.
      if (!this.playing || over) video.pause();
      else if (video.paused && !video.ended) video.play().catch(() => {});
    }
  }

  show(chosen) {
    const time = `${this.time.toFixed(1)} s`;
    this.figure.style.setProperty("--progress", this.time / this.seconds);
    this.figure.querySelector(".clock").textContent = time;
    this.scrubber.value = this.time;
    this.scrubber.setAttribute("aria-valuetext", time);
    this.button.setAttribute("aria-label", this.playing ? "Pause" : "Play");
    this.logs.forEach((log) => log.show(this.time, chosen));
  }
}

/** One side's events. However many they are, they are one stop for Tab, and the arrow keys move among them. */
class Log {
  constructor(list) {
    this.list = list;
    this.events = [...list.querySelectorAll("button")];
    this.events.forEach((event) => (event.tabIndex = -1));
    list.addEventListener("keydown", (event) => this.pressed(event));
  }

  pressed(event) {
    const index = this.events.indexOf(event.target);
    const next = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: this.events.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.events[next]?.focus();
    this.events[next]?.click();
  }

  show(time, chosen) {
    const latest = this.events.findLastIndex((event) => Number(event.dataset.at) <= time);
    const index = this.events.includes(chosen) ? this.events.indexOf(chosen) : latest;
    if (index === this.index) return;
    this.index = index;
    const stop = this.events[Math.max(index, 0)];
    this.events.forEach((event, position) => {
      event.classList.toggle("future", position > index);
      event.setAttribute("aria-current", position === index);
      event.tabIndex = event === stop ? 0 : -1;
    });
    // Not scrollIntoView(), which would also scroll the page.
    if (stop !== chosen) this.list.scrollTop = (this.events[index - 1] ?? stop).offsetTop;
  }
}

for (const figure of document.querySelectorAll(".recording:has(.timeline)")) new Player(figure);

for (const slider of document.querySelectorAll(".divider input")) {
  slider.addEventListener("input", () => slider.closest(".panes").style.setProperty("--split", `${slider.value}%`));
}
