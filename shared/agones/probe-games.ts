// Written by infra/generate/probe-games.ts, from gamedig's list of games.

/** Each protocol that a probe may use, and the names that stand for it. */
export const NAMES_BY_PROTOCOL = `
  armagetron:armagetron armagetronadvanced; ase:aoe2 callofjuarez chaser chrome coj crce crossracing farcry farcry2
  gtasamta gtavcmta mtasa mtavc painkiller universalcombat xpandrally; assettocorsa:assettocorsa;
  battlefield:battlefield battlefield3 battlefield4 battlefieldhardline bbc2 bf3 bf4 bfbc2 bfh moh moh2010 mohw
  mohwf; buildandshoot:aosc bas buildandshoot; cs2d:c2d cs2d; dayz:dayz; doom3:doom3 etqw prey quake4 wolfenstein
  wolfenstein2009; eco:eco; eldewrito:eldewrito; ffow:ffow; fivem:fivem gta5f rdr2r redm; gamespy1:acwa armacwa
  armar armaresistance avp2 baldursgate battlefield1942 bf1942 c3db cacr cacrenegade cbu codenameeagle commandos3
  contactjack contractjack ddpt deadlydozenpt descent3 deusex dirttrackracing2 dnf2001 dootf drakan dtr2 f12002
  f1c9902 flashpointresistance formulaone2002 gamespy1 gck giantscitizenkabuto globaloperations gore gus had2
  heretic2 hiddendangerous2 homeworld2 i2cs i2s igi2 il2 ironstorm jamesbondnightfire jb0n kingpin kisspc kloc
  kpctnc moha mohaa mohaab mohaas mohab mohbt mohpa mohsh nab netpanzer nfshp2 nitrofamily nolf nolf2 nolf2asihw
  ofcwc ofr postal2 r6 r6ravenshield r6roguespear rainbowsix rallisportchallenge rallymasters redline
  redorchestraost riseofnations ron roo4145 rs2rs rs3rs rune serioussam shogo sin sof ss sstse stbc tacticalops
  takeonhelicopters teamfactor terminus thps3 thps4 thu2 toh tonolf turok2 unreal unrealtournament ut v8sc
  v8supercar vietcong wheeloftime wot; gamespy2:aaa americasarmy americasarmy2 arma battlefieldvietnam bfv breed
  deerhunter2005 dh2005 fear gamespy2 graw graw2 halo halo2 nascarthunder2004 neverwinternights neverwinternights2
  nwn nwn2 serioussam2 ss2 swat4 swb swb2 swbf swbf2 swrc tcgraw tcgraw2 tribesvengeance tron20 vietcong2;
  gamespy3:battlefield2 battlefield2142 bf2 bf2142 crysis crysis2 crysiswars gamespy3 prb2 prbf2 stalker;
  goldsrc:counterstrike15 cs15 goldsrc; gtasao:gtasao saomp; hexen2:hexen2; jc2mp:jc2m jc2mp; kspdmp:kspd kspdmp;
  mafia2mp:m2m m2mp mafia2mp; mafia2online:m2o mafia2online; minecraft:mbe minecraft minecraftbe;
  minecraftbedrock:minecraftbedrock; minecraftvanilla:minecraftvanilla; mumble:mgm; mumbleping:mumble mumbleping;
  openttd:openttd; quake1:quake quake1; quake2:alienarena daikatana quake2; quake3:cod cod2 cod3 cod4 cod4mw codmw2
  coduo codwaw nexuiz openarena plutonium q3a quake3 rtcw sof2 stvef stvef2 swjk swjk2 swjk2jo swjkja tremulous
  urbanterror wet wolfensteinet wop; rfactor:arcasimracing asr08 rfactor; samp:gtasam samp; savage2:s2ats savage2;
  sdtd:7d2d sdtd; soldat:soldat; starmade:starmade; starsiege:starsiege; toxikk:toxikk; tribes1:t1s tribes1;
  unreal2:darkesthour devastation dhe4445 killingfloor redorchestra u2tax unreal2 unrealtournament2003
  unrealtournament2004 ut2003 ut2004; ut3:unrealtournament3 ut3; valve:a2oa aapg abioticfactor actionsource
  ageofchivalry ahl alienswarm americasarmy3 americasarmypg aoc arkse arma2 arma2oa arma3 armare armareforger as
  ase atlas avorion avp2010 ballisticoverkill barotrauma basedefense bat1944 battalion1944 bd blackmesa
  bladesymphony brainbread brainbread2 breach brink bs chivalry cmw codbo3 codenamecure codmw3 colonysurvival
  conanexiles contagion corekeeper counterstrike16 counterstrike2 creativerse cs16 cs2 cscz csgo css dab dal
  dayofdragons daysofwar dayzmod ddd deathmatchclassic dinodday dmc dmomam dnl dod dods doi dota2 dow dst dys
  dystopia egs em empiresmod empyrion enshrouded ets2 exfil fof forrest fortressforever foundry garrysmod ges
  goldeneyesource groundbreach gunmanchronicles hidden hl2d hl2dm hld hldm hldms hlds hll hlof hlopfor homefront
  hurtworld icarus imic insurgency insurgencymic insurgencysandstorm isle jc3m jc3mp killingfloor2 kreedzclimbing
  kzmod l4d l4d2 left4dead left4dead2 medievalengineers mnc moe mordhau naturalselection naturalselection2 nla
  nmrih ns ns2 nucleardawn ohd onset pc pc2 pce pixark postscriptum primalcarnage projectcars projectcars2
  projectzomboid przomboid ps pvak2 pvkii quakelive ragdollkungfu rdkf redorchestra2 rfactor2 ricochet risingworld
  ror2 rs2 rs2v rust shatteredhorizon ship sinep sinepisodes sonsoftheforest sotf soulmask spaceengineers starbound
  stn suicidesurvival svencoop synergy teamfortress2 tf2 tfc theforest thefront thehidden theisle theship
  thespecialists towerunite unturned valheim valve vampireslayer vrising vs wurm wurmunlimited zombiemaster zps;
  vcmp:vcm vcmp; ventrilo:ventrilo; warsow:warfork warsow; xonotic:xonotic;
`;

/** Games that usually answer queries on another port than the one that players use. */
export const NAMES_WITH_QUERY_PORT = `
  7d2d a2oa aapg acwa americasarmy americasarmy2 americasarmy3 americasarmypg aosc arcasimracing arkse arma2
  arma2oa arma3 armacwa armar armare armareforger armaresistance ase asr08 atlas avorion baldursgate
  ballisticoverkill barotrauma bas bat1944 battalion1944 battlefield1942 battlefield2 battlefield2142 battlefield3
  battlefield4 battlefieldhardline battlefieldvietnam bbc2 bf1942 bf2 bf2142 bf3 bf4 bfbc2 bfh bfv brink cacr
  cacrenegade cbu chaser chivalry chrome cmw codmw3 conanexiles corekeeper crce creativerse crossracing daikatana
  dal darkesthour dayofdragons dayz dayzmod deerhunter2005 descent3 deusex devastation dh2005 dhe4445
  dirttrackracing2 dnf2001 dnl dootf drakan dst dtr2 eco egs empyrion enshrouded etqw ets2 exfil farcry ffow
  flashpointresistance forrest gore gtasamta gtavcmta gus had2 heretic2 hexen2 hiddendangerous2 hurtworld
  insurgencysandstorm isle jc3m jc3mp killingfloor killingfloor2 kingpin kisspc kloc kpctnc kspd m2m m2mp m2o mgm
  mnc moh moh2010 moha mohaa mohaab mohaas mohab mohbt mohpa mohsh mohw mohwf mordhau mtasa mtavc nab
  naturalselection2 neverwinternights2 ns2 nwn2 ofcwc ofr ohd onset painkiller pc pc2 pce pixark postal2 prb2 prbf2
  primalcarnage projectcars projectcars2 r6ravenshield redorchestra redorchestra2 redorchestraost rfactor
  risingworld roo4145 ror2 rs3rs rune sdtd serioussam sof soldat sonsoftheforest sotf soulmask ss sstse stalker stn
  swat4 swrc tacticalops takeonhelicopters theforest theisle toh toxikk tribesvengeance u2tax universalcombat
  unreal unrealtournament unrealtournament2003 unrealtournament2004 unrealtournament3 unturned ut ut2003 ut2004
  valheim vietcong vietcong2 vrising wheeloftime wot wurm wurmunlimited xpandrally
`;

/** Games that gamedig can query only through another service, or with a login. */
export const REFUSED_NAMES = `
  altvmp asa beammp beammpmaster brokeprotocol brokeprotocolmaster discord epic factorio farmingsimulator
  farmingsimulator19 farmingsimulator22 farmingsimulator25 geneshift gta5a gta5am gta5r hawakening hawakeningmaster
  hytale minetest mutantfactions nadeo palworld ragemp renegade10 renegadex renegadexmaster renown satisfactory
  scpsl shootmania squad ssl teamspeak2 teamspeak3 terraria terrariatshock theisleevrima tie trackmania2
  trackmaniaforever tribes1master vintagestory vintagestorymaster
`;
