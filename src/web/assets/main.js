// Starts the page of `stackctl serve`.

import { App } from "./app.js";

new App().start();
