// Prints src/width_runs.in: the width that the Unicode 11 addon gives to each code point.
import process from "node:process";
import unicode11 from "@xterm/addon-unicode11";

let provider;
new unicode11.Unicode11Addon().activate({
  unicode: { register: (registered) => (provider = registered) },
});

const runs = [];
let previous;
for (let code = 0xa0; code <= 0x10ffff; code++) {
  const width = provider.wcwidth(code);
  if (width !== previous) runs.push(`(0x${code.toString(16)}, ${width}),`);
  previous = width;
}

let text = "// Printed by tests/xterm/widths.mjs.\n[\n";
while (runs.length > 0) text += `    ${runs.splice(0, 6).join(" ")}\n`;
process.stdout.write(`${text}]\n`);
