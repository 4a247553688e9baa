import { testUpgradeFrom } from "../released/upgrade.ts";

testUpgradeFrom(1);
