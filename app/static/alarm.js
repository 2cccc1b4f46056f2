// The alarm's sound. Browsers block audio until the first user gesture, so the page shows that state.

const REPEAT_INTERVAL_MS = 1900;
let audioContext;
let lastPlayedAt = -Infinity;

// Opening the audio device is slow, so it is deferred until an alarm is possible.
export function isAudioEnabled() {
  audioContext ??= new AudioContext();
  return audioContext.state === "running";
}

for (const type of ["click", "keydown"]) addEventListener(type, () => isAudioEnabled() || audioContext.resume(), true);

// Called on each response from the server, because a hidden tab's timers may fire only once a minute.
export function playAlarm() {
  if (!isAudioEnabled() || performance.now() - lastPlayedAt < REPEAT_INTERVAL_MS) return;
  lastPlayedAt = performance.now();
  [988, 1319, 988, 1319].forEach((frequency, index) => {
    const oscillator = new OscillatorNode(audioContext, { type: "square", frequency });
    oscillator.connect(new GainNode(audioContext, { gain: 0.3 })).connect(audioContext.destination);
    oscillator.start(audioContext.currentTime + 0.18 * index);
    oscillator.stop(audioContext.currentTime + 0.18 * index + 0.14);
  });
}
